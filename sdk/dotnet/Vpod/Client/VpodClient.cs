using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Runtime.ExceptionServices;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>The pods that were there when it started, connected or took its lease.</summary>
public sealed partial class VpodClient : IDisposable
{
    private const int ShownPods = 20;

    private readonly VpodApi[] servers;
    private readonly SortedDictionary<int, Member> pods = [];
    private readonly ConcurrentStack<IDisposable> owned = new();

    /// <summary>With <paramref name="numbersFromOne"/>, as under a lease or in a test, pod n is the nth of the members.</summary>
    internal VpodClient(VpodApi[] servers, IEnumerable<Member> members, bool numbersFromOne, Scope scope)
    {
        this.servers = servers;
        Scope = scope;
        foreach (Member member in members)
        {
            pods.Add(numbersFromOne ? pods.Count + 1 : (int)member.Number, member);
        }
    }

    /// <summary>Where a console finds the pods, in their order.</summary>
    public IReadOnlyList<string> Addresses => [.. pods.Values.Select(it => it.Address)];

    /// <summary>The address of the API and of the live display, as --server takes it.</summary>
    public string Server => string.Join(",", servers.Select(it => it.Options.Server));

    /// <summary>The seed of the first server. The same seed gives the same faults.</summary>
    public uint Seed => servers[0].About.Seed;

    /// <summary>Every call of the API, with this client's token and lease.</summary>
    public VpodApi Api => servers.Length == 1 ? servers[0] : throw new NotSupportedException("this needs one server, and the lease spans several");

    internal IReadOnlyCollection<Member> Members => pods.Values;

    internal IReadOnlyList<VpodApi> Servers => servers;

    internal Scope Scope { get; }

    /// <summary>Starts a server of its own, which ends with the client.</summary>
    public static async Task<VpodClient> StartAsync(StartOptions? options = null)
    {
        Preloader.StartOnce();
        var server = new OwnServer(options ?? new());
        ConnectOptions access;
        try
        {
            access = await server.WaitUntilReadyAsync().ConfigureAwait(false);
        }
        catch
        {
            server.Dispose();
            throw;
        }
        return await OpenAsync([access], server).ConfigureAwait(false);
    }

    /// <summary>Reaches a running server.</summary>
    public static Task<VpodClient> ConnectAsync(ConnectOptions? options = null) => OpenAsync((options ?? new()).Resolve(), null);

    /// <summary>One pod. Under a lease, and in the fixture, pod n is the nth of its pods.</summary>
    public PodHandle Pod(int number) => new(Select([Find(number)]));

    /// <summary>All the pods.</summary>
    public PodSet Pods() => new(Select(pods.Values));

    /// <summary>These pods. An empty array is refused.</summary>
    public PodSet Pods(params int[] numbers) => new(Select(numbers.Select(Find)));

    /// <summary>Runs vpodctl on the same server, and returns its output. A failure throws.</summary>
    public Task<string> VpodctlAsync(params string[] words) => Programs.VpodctlAsync(words, servers[0].Options.Variables(), Scope.FailedCommands);

    /// <summary>Takes free pods, and renews the lease until the client that it returns is disposed of. Its ttl is 15 s by default.</summary>
    public async Task<VpodClient> LeaseAsync(uint count = 1, TimeSpan? within = null, TimeSpan? ttl = null, bool wipe = false, string? holder = null)
    {
        holder ??= AppDomain.CurrentDomain.FriendlyName;
        var request = new AcquireLeaseRequest { Count = count, Timeout = within, Ttl = ttl ?? TimeSpan.FromSeconds(15), Wipe = wipe, Holder = holder };
        Lease lease = (await Api.AcquireLeaseAsync(request).ConfigureAwait(false)).Lease!;
        ConnectOptions options = Api.Options.Copy();
        options.Lease = lease.Token;
        VpodClient leased = await OpenAsync([options], new HeldLease(Api, lease)).ConfigureAwait(false);
        // The lease needs this client's connection, so it does not outlast it.
        owned.Push(leased);
        return leased;
    }

    /// <summary>Ends the connection, and the server or the lease if it is this client's own.</summary>
    public void Dispose()
    {
        ExceptionDispatchInfo? firstFailure = null;
        while (owned.TryPop(out IDisposable? last))
        {
            try
            {
                last.Dispose();
            }
            catch (VpodException error)
            {
                firstFailure ??= ExceptionDispatchInfo.Capture(error);
            }
        }
        firstFailure?.Throw();
    }

    internal VpodClient ForTest(int count, Scope scope) => new(servers, pods.Values.Take(count), numbersFromOne: true, scope);

    internal Selection Select(IEnumerable<Member> members) => new([.. members], servers, Scope);

    internal static async Task<List<Member>> ListAsync(VpodApi api)
    {
        var (request, members) = (new ListPodsRequest(), new List<Member>());
        do
        {
            ListPodsResponse page = await api.ListPodsAsync(request).ConfigureAwait(false);
            members.AddRange(page.Pods.Select(it => new Member(api, it.Number, it.Address == "0.0.0.0" ? HostOf(api) : it.Address)));
            request.PageToken = page.NextPageToken;
        }
        while (request.PageToken.Length > 0);
        return members;
    }

    private static string HostOf(VpodApi api) =>
        Dns.GetHostAddresses(api.Http.BaseAddress!.DnsSafeHost).First(it => it.AddressFamily == AddressFamily.InterNetwork).ToString();

    private static async Task<VpodClient> OpenAsync(ConnectOptions[] accesses, IDisposable? own)
    {
        List<IDisposable> owned = own is null ? [] : [own];
        try
        {
            var (servers, members) = (new List<VpodApi>(), new List<Member>());
            foreach (VpodApi api in accesses.Select(it => new VpodApi(it)))
            {
                owned.Add(api.Http);
                servers.Add(api);
                await api.CheckVersionAsync().ConfigureAwait(false);
                members.AddRange(await ListAsync(api).ConfigureAwait(false));
            }
            bool isLeased = accesses[0].Lease is not null;
            var scope = new Scope { OwnServer = own as OwnServer, WhyNoMorePods = isLeased ? "all that the lease has (see its count)" : null };
            var client = new VpodClient([.. servers], members, isLeased, scope);
            owned.ForEach(client.owned.Push);
            owned.Clear();
            return client;
        }
        finally
        {
            owned.ForEach(it => it.Dispose());
        }
    }

    private Member Find(int number)
    {
        if (pods.TryGetValue(number, out Member? found))
        {
            return found;
        }
        string known = pods.Count == 0 ? "none" : string.Join(", ", pods.Keys.Take(ShownPods));
        if (pods.Count > ShownPods)
        {
            known += $" and {pods.Count - ShownPods} more";
        }
        string cause = $"there is no pod {number}; this client's pods are {known}";
        if (Scope.WhyNoMorePods is { } why)
        {
            cause += $", {why}";
        }
        throw new VpodException(cause, "not_found", "POD_NOT_FOUND");
    }
}
