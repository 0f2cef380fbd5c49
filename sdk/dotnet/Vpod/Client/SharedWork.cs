using System.Collections.Generic;
using System.Linq;
using System.Runtime.Serialization;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>Has the hidden command vpodctl sdk do what both packages need.</summary>
internal static class SharedWork
{
    /// <summary><paramref name="servers"/> are all of the client's, since a rule may look at pods that are not chosen.</summary>
    public static async Task<Answer> AskAsync(string operation, IReadOnlyList<VpodApi> servers, IEnumerable<Member> members, Request request)
    {
        List<VpodApi> all = [.. servers];
        request.Servers = [.. all.Select(it => it.Options)];
        request.Pods = [.. members.Select(it => new PodOfServer { ServerIndex = all.IndexOf(it.Api), Number = it.Number })];
        string text = await Programs.VpodctlAsync(["sdk", operation, $"--timeout={(int)VpodApi.Patience.TotalSeconds}s"], [], input: Json.ToText(request)).ConfigureAwait(false);
        var answer = Json.Read<Answer>(text);
        if (answer.Error is { } error)
        {
            throw new VpodException(error.Message, error.Code, error.Reason);
        }
        return answer;
    }

    /// <summary>Each operation reads only its own members. client/report/ describes them.</summary>
    [DataContract]
    internal sealed class Request
    {
        [DataMember(Name = "servers")] public ConnectOptions[] Servers { get; set; } = [];
        [DataMember(Name = "pods")] public PodOfServer[] Pods { get; set; } = [];
        [DataMember(Name = "verify")] public VerifyRequest? Verify { get; set; }
        [DataMember(Name = "file")] public string? File { get; set; }
        [DataMember(Name = "after")] public string? After { get; set; }
        [DataMember(Name = "broken")] public bool Broken { get; set; }
        [DataMember(Name = "name")] public string? Name { get; set; }
        [DataMember(Name = "failure")] public string Failure { get; set; } = "";
        [DataMember(Name = "output")] public string Output { get; set; } = "";
        [DataMember(Name = "seed")] public uint Seed { get; set; }
        [DataMember(Name = "seedOption")] public string? SeedOption { get; set; }
        [DataMember(Name = "start")] public string? Start { get; set; }
        [DataMember(Name = "serverLogStart")] public string? ServerLogStart { get; set; }
        [DataMember(Name = "traceFolder")] public string? TraceFolder { get; set; }
        [DataMember(Name = "texts")] public string[] Texts { get; set; } = [];
    }

    [DataContract]
    internal sealed class PodOfServer
    {
        [DataMember(Name = "serverIndex")] public int ServerIndex { get; set; }
        [DataMember(Name = "number")] public uint Number { get; set; }
    }

    [DataContract]
    internal sealed class Answer
    {
        [DataMember(Name = "error")] public Error? Error { get; set; }
        [DataMember(Name = "report")] public string Report { get; set; } = "";
        [DataMember(Name = "texts")] public string[] Texts { get; set; } = [];
        [DataMember(Name = "list")] public ListMissionsResponse? List { get; set; }
        [DataMember(Name = "hasSilentServer")] public bool HasSilentServer { get; set; }
    }

    [DataContract]
    internal sealed class Error
    {
        [DataMember(Name = "message")] public string Message { get; set; } = "";
        [DataMember(Name = "code")] public string Code { get; set; } = "";
        [DataMember(Name = "reason")] public string Reason { get; set; } = "";
    }
}
