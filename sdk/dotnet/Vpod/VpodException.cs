using System;

namespace Vpod;

/// <summary>A refusal, a check that did not hold, or no answer. The message is the server's own.</summary>
public sealed class VpodException : Exception
{
    internal VpodException(string message, string code = "unknown", string reason = "", Exception? cause = null)
        : base(message, cause) => (Code, Reason) = (code, reason);

    /// <summary>The gRPC code, such as "failed_precondition".</summary>
    public string Code { get; }

    /// <summary>The cause for programs, such as "EXPECTATION_FAILED". It may be empty.</summary>
    public string Reason { get; }
}
