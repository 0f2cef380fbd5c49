using System.Collections.Generic;
using System.Linq;
using System.Runtime.Serialization;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>Has the hidden command vpodctl sdk do what both packages need.</summary>
internal static class SharedWork
{
    public static async Task<Answer> AskAsync(string operation, IReadOnlyList<VpodApi> servers, IEnumerable<Member> members, Request request) =>
        ReadAnswer(await Programs.VpodctlAsync(Words(operation), null, input: RequestLine(servers, members, request)).ConfigureAwait(false));

    public static string[] Words(string operation) => ["sdk", operation, $"--timeout={(int)VpodApi.Patience.TotalSeconds}s"];

    /// <summary><paramref name="servers"/> are all of the client's, since a rule may look at pods that are not chosen.</summary>
    public static string RequestLine(IReadOnlyList<VpodApi> servers, IEnumerable<Member> members, Request request)
    {
        List<VpodApi> all = [.. servers];
        request.Servers = [.. all.Select(it => it.Options)];
        request.Pods = [.. members.Select(it => new PodOfServer { ServerIndex = all.IndexOf(it.Api), Number = it.Number })];
        return Json.ToText(request) + "\n";
    }

    public static Answer ReadAnswer(string line)
    {
        var answer = Json.Read<Answer>(line);
        return answer.Error is { } error ? throw new VpodException(error.Message, error.Code, error.Reason) : answer;
    }

    /// <summary>Each operation reads only its own members. client/report/ describes them.</summary>
    internal sealed class Request
    {
        [field: DataMember(Name = "servers")] public ConnectOptions[] Servers { get; set; } = [];
        [field: DataMember(Name = "pods")] public PodOfServer[] Pods { get; set; } = [];
        [field: DataMember(Name = "verify")] public VerifyRequest? Verify { get; set; }
        [field: DataMember(Name = "file")] public string? File { get; set; }
        [field: DataMember(Name = "after")] public string? After { get; set; }
        [field: DataMember(Name = "broken")] public bool Broken { get; set; }
        [field: DataMember(Name = "name")] public string? Name { get; set; }
        [field: DataMember(Name = "failure")] public string Failure { get; set; } = "";
        [field: DataMember(Name = "output")] public string Output { get; set; } = "";
        [field: DataMember(Name = "commands")] public CommandState[] Commands { get; set; } = [];
        [field: DataMember(Name = "words")] public string[] Words { get; set; } = [];
        [field: DataMember(Name = "consoleId")] public int? ConsoleId { get; set; }
        [field: DataMember(Name = "seed")] public uint Seed { get; set; }
        [field: DataMember(Name = "seedOption")] public string? SeedOption { get; set; }
        [field: DataMember(Name = "start")] public string? Start { get; set; }
        [field: DataMember(Name = "serverLogStart")] public string? ServerLogStart { get; set; }
        [field: DataMember(Name = "traceFolder")] public string? TraceFolder { get; set; }
        [field: DataMember(Name = "texts")] public string[] Texts { get; set; } = [];
    }

    internal sealed class PodOfServer
    {
        [field: DataMember(Name = "serverIndex")] public int ServerIndex { get; set; }
        [field: DataMember(Name = "number")] public uint Number { get; set; }
    }

    internal sealed class Answer
    {
        [field: DataMember(Name = "error")] public Error? Error { get; set; }
        [field: DataMember(Name = "report")] public string Report { get; set; } = "";
        [field: DataMember(Name = "texts")] public string[] Texts { get; set; } = [];
        [field: DataMember(Name = "command")] public CommandState? Command { get; set; }
        [field: DataMember(Name = "list")] public ListMissionsResponse? List { get; set; }
        [field: DataMember(Name = "hasSilentServer")] public bool HasSilentServer { get; set; }
    }

    internal sealed class Error
    {
        [field: DataMember(Name = "message")] public string Message { get; set; } = "";
        [field: DataMember(Name = "code")] public string Code { get; set; } = "";
        [field: DataMember(Name = "reason")] public string Reason { get; set; } = "";
    }
}
