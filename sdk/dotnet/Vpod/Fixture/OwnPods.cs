using System.Linq;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>Pods on a server of the fixture's own, which lasts from test to test unless another wants its addresses.</summary>
internal sealed class OwnPods(StartOptions options) : IPodSource
{
    /// <summary>Between two tests, another thread may end the server to give its addresses away.</summary>
    private readonly object gate = new();
    private VpodClient? client;
    private bool isInTest;

    public async Task<VpodClient> BeginTestAsync()
    {
        lock (gate)
        {
            isInTest = true;
        }
        string? restored = client is null ? null : await TryRestoreAsync(client).ConfigureAwait(false);
        if (restored is null)
        {
            Dispose();
            client = await VpodClient.StartAsync(options).ConfigureAwait(false);
            _ = client.Scope.OwnServer!.AddressesWanted.ContinueWith(_ => GiveWay(), TaskContinuationOptions.LongRunning);
        }
        return client!.ForTest(client.Members.Count, new()
        {
            Start = restored ?? client.Api.About.Cursor,
            ServerLogStart = restored,
            OwnServer = client.Scope.OwnServer,
        });
    }

    public Task EndTestAsync()
    {
        lock (gate)
        {
            isInTest = false;
        }
        GiveWay();
        return Task.CompletedTask;
    }

    public void Dispose()
    {
        lock (gate)
        {
            client?.Dispose();
            client = null;
        }
    }

    /// <summary>Returns null if the last test has added or removed pods, left a lease, or ended the server.</summary>
    private static async Task<string?> TryRestoreAsync(VpodClient last)
    {
        static (uint, string) Identity(Member it) => (it.Number, it.Address);
        try
        {
            var present = await VpodClient.ListAsync(last.Api).ConfigureAwait(false);
            bool isSame = present.Select(Identity).SequenceEqual(last.Members.Select(Identity));
            return isSame ? await last.Pods().RestoreAsync(wipe: true).ConfigureAwait(false) : null;
        }
        catch (VpodException)
        {
            return null;
        }
    }

    private void GiveWay()
    {
        lock (gate)
        {
            if (!isInTest && client?.Scope.OwnServer!.AddressesWanted.IsCompleted == true)
            {
                Dispose();
            }
        }
    }
}
