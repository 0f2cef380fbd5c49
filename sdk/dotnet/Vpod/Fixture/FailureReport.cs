using System;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>The report of a failed test. vpodctl makes it, and saves the trace.</summary>
/// <param name="client">The test's client.</param>
/// <param name="isLeased">Whether the pods are those of a lease, so that the test has no say in the seed.</param>
/// <param name="traceFolder">There is none under run and explore, which leave their own trace.</param>
internal sealed class FailureReport(VpodClient client, bool isLeased, string? traceFolder)
{
    /// <summary>Frameworks throw these to end a test that has not failed.</summary>
    public static bool IsFailure(Exception thrown) => !Regex.IsMatch(thrown.GetType().Name, "^(Assert)?(Ignore|Skip|Inconclusive|Success)Exception$");

    /// <summary>Returns the exception to throw in place of <paramref name="failure"/>, or null if that one must go on.</summary>
    public async Task<VpodException?> WrapAsync(string name, Exception failure)
    {
        string[] texts = [failure.Message, CausesAndStack(failure)];
        SharedWork.Answer answer = await AskAsync(name, failure.Message, texts).ConfigureAwait(false);
        // NUnit has recorded its failed assertion already, and would count another exception as an error besides.
        if (failure.GetType().Namespace == "NUnit.Framework" && answer.Texts.SequenceEqual(texts))
        {
            Console.Out.WriteLine(answer.Report);
            return null;
        }
        var refusal = failure as VpodException;
        string message = refusal is null ? $"{failure.GetType()}: {answer.Texts[0]}" : answer.Texts[0];
        return new(new TestFailure(message, answer.Texts[1], answer.Report), refusal?.Code ?? "unknown", refusal?.Reason ?? "");
    }

    /// <summary>The answer has the report, and <paramref name="texts"/> without secrets.</summary>
    public async Task<SharedWork.Answer> AskAsync(string name, string failure, string[] texts)
    {
        Scope scope = client.Scope;
        try
        {
            var processes = scope.Commands.ToArray().Concat(scope.Consoles.Select(it => it.Process));
            var request = new SharedWork.Request
            {
                Name = Json.Encodable(name),
                Failure = Json.Encodable($"{name}: {failure}"),
                Output = string.Join("\n", scope.FailedCommands.ToArray()),
                Commands = await Task.WhenAll(processes.Select(it => it.LookAsync())).ConfigureAwait(false),
                Seed = client.Seed,
                SeedOption = isLeased ? null : "VPOD_SEED",
                Start = scope.Start,
                ServerLogStart = scope.ServerLogStart,
                TraceFolder = traceFolder,
                Texts = [.. texts.Select(Json.Encodable)],
            };
            SharedWork.Answer answer = await SharedWork.AskAsync("report", client.Servers, client.Members, request).ConfigureAwait(false);
            if (answer.HasSilentServer && scope.OwnServer is { } own)
            {
                SharedWork.Answer exit = await SharedWork.AskAsync("redact", client.Servers, [], new() { Texts = own.DescribeExit() }).ConfigureAwait(false);
                answer.Report = string.Join("\n", [answer.Report, .. exit.Texts]);
            }
            return answer;
        }
        catch (VpodException error)
        {
            // This must not take the place of the test's own failure.
            // Only vpodctl can tell which words are secrets, but none has fewer than 32 characters.
            return new()
            {
                Report = $"The report cannot be made, so every long word is hidden: {error.Message}",
                Texts = [.. texts.Select(it => Regex.Replace(it, @"\S{32,}", "<hidden>"))],
            };
        }
    }

    /// <summary>Returns what an exception prints after its message. Only that text has all the causes of an AggregateException.</summary>
    private static string CausesAndStack(Exception failure)
    {
        string whole = failure.ToString();
        string message = $": {failure.Message}";
        int start = failure.Message.Length == 0 ? -1 : whole.IndexOf(message, StringComparison.Ordinal);
        return start < 0 ? whole : whole.Substring(start + message.Length).TrimStart('\r', '\n');
    }
}
