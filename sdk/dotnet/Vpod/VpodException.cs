using System;

namespace Vpod;

/// <summary>A refusal, a check that did not hold, or no answer. The message is the server's own.</summary>
public sealed class VpodException : Exception
{
    private readonly TestFailure? testFailure;

    internal VpodException(string message, string code = "unknown", string reason = "", Exception? cause = null)
        : base(message, cause) => (Code, Reason) = (code, reason);

    /// <summary>The test's own exception is not the inner one, since frameworks would print its message a second time.</summary>
    internal VpodException(TestFailure failure, string code, string reason)
        : this($"{failure.Message}\n{failure.Report}", code, reason) => testFailure = failure;

    /// <summary>The gRPC code, such as "failed_precondition".</summary>
    public string Code { get; }

    /// <summary>The cause for programs, such as "EXPECTATION_FAILED". It may be empty.</summary>
    public string Reason { get; }

    /// <summary>For a failed test, it begins with the causes and the stack of the test's own exception.</summary>
    public override string? StackTrace =>
        testFailure is null ? base.StackTrace : $"{testFailure.CausesAndStack}{Environment.NewLine}{base.StackTrace}";

    /// <summary>For a failed test, the report comes last, so that the text ends with the command that opens the trace.</summary>
    public override string ToString() =>
        testFailure is null ? base.ToString() : $"{GetType()}: {testFailure.Message}\n{StackTrace}\n{testFailure.Report}";
}
