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
    public Newest<string> FailedCommands { get; } = new(20);

    /// <summary>The last commands that the test has run, for its report.</summary>
    public Newest<CommandProcess> Commands { get; } = new(20);

    public ConcurrentQueue<RunningConsole> Consoles { get; } = new();
}

/// <summary>The newest items, oldest first. Any thread may add one.</summary>
internal sealed class Newest<T>(int limit)
{
    private readonly ConcurrentQueue<T> items = new();

    public bool HasDroppedAny { get; private set; }

    public void Add(T item)
    {
        items.Enqueue(item);
        if (items.Count > limit)
        {
            HasDroppedAny = true;
            items.TryDequeue(out _);
        }
    }

    public T[] ToArray() => items.ToArray();
}
