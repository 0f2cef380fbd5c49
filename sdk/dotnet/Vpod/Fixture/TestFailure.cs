namespace Vpod;

/// <summary>The texts that tell of a failed test, without secrets.</summary>
internal sealed class TestFailure(string message, string causesAndStack, string report)
{
    public string Message => message;

    public string CausesAndStack => causesAndStack;

    public string Report => report;
}
