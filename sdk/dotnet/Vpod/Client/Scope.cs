using System.Collections.Concurrent;

namespace Vpod;

/// <summary>What a client shares with all that it hands out.</summary>
internal sealed class Scope
{
    /// <summary>In a fixture, the test's start, for the log and traces.</summary>
    public string? Start { get; set; }

    /// <summary>The same for Verify, if no restore was there.</summary>
    public string? VerifyStart { get; set; }

    /// <summary>Null for a new server, at whose start its adapter may have said what is wrong.</summary>
    public string? ServerLogStart { get; set; }

    public OwnServer? OwnServer { get; set; }

    /// <summary>The end of the message about a pod that the client does not have.</summary>
    public string? WhyNoMorePods { get; set; }

    /// <summary>What the last runs of vpodctl that failed have printed, for a failed test's trace.</summary>
    public LastTexts FailedCommands { get; } = new(20);
}

/// <summary>The newest texts, oldest first. Any thread may add one.</summary>
internal sealed class LastTexts(int limit)
{
    private readonly ConcurrentQueue<string> texts = new();

    public void Add(string text)
    {
        texts.Enqueue(text);
        if (texts.Count > limit)
        {
            texts.TryDequeue(out _);
        }
    }

    public string[] ToArray() => texts.ToArray();
}
