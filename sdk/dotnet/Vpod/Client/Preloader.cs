using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>
/// .NET loads and compiles its JSON code and its HTTP client at their first use, which takes longer than a server's start.
/// This class makes that first use on another thread while the first server starts, so that the two overlap.
/// </summary>
internal static class Preloader
{
    private static int hasStarted;

    /// <summary>Nothing waits for the work, since a real call loads whatever it still lacks.</summary>
    public static void StartOnce()
    {
        if (Interlocked.Exchange(ref hasStarted, 1) == 0)
        {
            _ = Task.Run(async () =>
            {
                LoadJsonCode();
                await LoadHttpClientAsync().ConfigureAwait(false);
            });
        }
    }

    private static void LoadJsonCode() => Json.Read<GetServerResponse>(Json.ToText(new GetServerResponse { Version = "0" }));

    /// <summary>Only a request loads the client's code, and no server is ready yet, so this one goes to a closed port.</summary>
    private static async Task LoadHttpClientAsync()
    {
        // A socket that is bound and does not listen refuses the request, and keeps it from any other program.
        using var closedPort = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        closedPort.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        var api = new VpodApi(new() { Server = closedPort.LocalEndPoint!.ToString() });
        try
        {
            await api.GetServerAsync(new()).ConfigureAwait(false);
        }
        catch (VpodException)
        {
            // The port has refused the request, as it must.
        }
        finally
        {
            api.Http.Dispose();
        }
    }
}
