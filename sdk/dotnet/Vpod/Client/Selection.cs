using System;
using System.Linq;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

internal sealed class Member(VpodApi api, uint number, string address)
{
    public VpodApi Api => api;

    public uint Number => number;

    public string Address => address;
}

/// <summary>Pods of one server, or of the several that a lease spans.</summary>
internal sealed class Selection(Member[] members, VpodApi[] servers, Scope scope)
{
    public Member[] Members { get; } = members.Length > 0 ? members : throw new ArgumentException("there is no pod to choose");

    public (VpodApi Api, PodSelector Pods)[] Parts { get; } =
        [.. members.GroupBy(it => it.Api, it => it.Number).Select(it => (it.Key, new PodSelector { Numbers = [.. it] }))];

    public Scope Scope => scope;

    /// <summary>Then vpodctl does what needs the events of all the servers.</summary>
    public bool IsOfLab => servers.Length > 1;

    /// <summary>A cursor of several servers has NAME=CURSOR for each.</summary>
    public static string Position(string? cursor, VpodApi api) =>
        cursor?.Split(',').Select(it => it.Split('=')).FirstOrDefault(it => it.Length == 2 && it[0] == api.Options.Name)?[1] ?? cursor ?? "";

    /// <summary>All at once, and a server that fails holds back no other.</summary>
    public Task<T[]> OnEachAsync<T>(Func<VpodApi, PodSelector, Task<T>> work) => Task.WhenAll(Parts.Select(it => work(it.Api, it.Pods)));

    public async Task<string> CommandAsync<T>(Func<VpodApi, PodSelector, Task<T>> work, Func<T, string> cursor)
    {
        T[] responses = await OnEachAsync(work).ConfigureAwait(false);
        return string.Join(",", Parts.Zip(responses, (part, it) => $"{part.Api.Options.Name}={cursor(it)}".TrimStart('=')));
    }

    public (VpodApi Api, PodSelector Pods) OnlyPart(string what) =>
        Parts.Length == 1 ? Parts[0] : throw new NotSupportedException($"{what} needs pods of one server, and these are on several");

    public Task<SharedWork.Answer> AskVpodctlAsync(string operation, SharedWork.Request request) => SharedWork.AskAsync(operation, servers, Members, request);
}
