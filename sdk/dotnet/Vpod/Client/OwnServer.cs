using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.Linq;
using System.Net;
using System.Runtime.Serialization;
using System.Threading;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>A vpod-server that ends with its owner.</summary>
internal sealed class OwnServer : IDisposable
{
    private const int KeyBytes = 32;

    /// <summary>How long a server that has stopped answering gets to end, and its last output to arrive.</summary>
    private const int ExitMilliseconds = 1000;

    private readonly Newest<string> lastLines = new(40);
    private readonly TaskCompletionSource<ConnectOptions> ready = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly TaskCompletionSource<bool> addressesWanted = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly ConcurrentQueue<string> warnings = new();
    private readonly Process process;
    private readonly Thread errorReader;
    private readonly bool mayWait;

    public OwnServer(StartOptions options)
    {
        // That variable is vpodctl's too, and then names the token of another server.
        var variables = new Dictionary<string, string?> { ["VPOD_TOKEN_FILE"] = null };
        if (options.Key is { } key)
        {
            // Other users can read a command line, but not the variables.
            variables["VPOD_KEY"] = key.Length == KeyBytes
                ? BitConverter.ToString(key)
                : throw new ArgumentException($"Key takes {KeyBytes} bytes, not {key.Length}");
        }
        mayWait = options.Bind is not null;
        // Such a server exits when its input closes, also if the tests are killed.
        process = Programs.Start("vpod-server", Flags(options), variables);
        errorReader = Programs.ReadLines(process.StandardError, lastLines.Add);
        Programs.ReadLines(process.StandardOutput, Handle, () => ready.TrySetException(NotStarted()));
    }

    /// <summary>This task completes once another server waits for this one's addresses.</summary>
    public Task AddressesWanted => addressesWanted.Task;

    public async Task<ConnectOptions> WaitUntilReadyAsync()
    {
        // A server that waits for its addresses has a time limit of its own.
        using var limit = mayWait ? null : new Timer(_ => ready.TrySetException(NotStarted()), null, VpodApi.Patience, Timeout.InfiniteTimeSpan);
        try
        {
            return await ready.Task.ConfigureAwait(false);
        }
        finally
        {
            // A test framework shows only what is written in the test's own context.
            Warnings.Show(warnings);
        }
    }

    /// <summary>Lines for a report. There are none if the server still runs.</summary>
    public string[] DescribeExit()
    {
        if (!process.WaitForExit(ExitMilliseconds))
        {
            return [];
        }
        return [$"The server has exited with {process.ExitCode}. It printed:", .. Printed().Select(it => $"  {it}")];
    }

    public void Dispose() => Programs.End(process);

    private static List<string> Flags(StartOptions options)
    {
        List<string> flags = ["--owned"];
        void Add(string name, object? value)
        {
            if (value is not null)
            {
                flags.Add($"--{name}={Convert.ToString(value, CultureInfo.InvariantCulture)}");
            }
        }
        Add("pods", options.Pods ?? (options.Config is null ? 8 : null));
        Add("speed", options.Speed);
        Add("seed", options.Seed);
        Add("config", options.Config is null ? null : Files.FullPath(options.Config));
        Add("owned-bind", options.Bind is null ? null : CheckAddress(options.Bind.Trim()));
        return flags;
    }

    // TryParse alone would take "11" for 0.0.0.11.
    private static string CheckAddress(string text) => IPAddress.TryParse(text, out IPAddress? parsed) && parsed.ToString() == text && !text.Contains(":")
        ? text
        : throw new ArgumentException($"Bind takes an IPv4 address, such as 127.0.0.11, not \"{text}\"");

    private void Handle(string line)
    {
        var message = Json.Read<Message>(line);
        if (message.Warning is not null)
        {
            warnings.Enqueue(message.Warning);
        }
        if (message.Ready is not null)
        {
            ready.TrySetResult(new() { Server = message.Ready.Listen, TokenFile = message.Ready.TokenFile });
        }
        if (message.AddressesWanted)
        {
            addressesWanted.TrySetResult(true);
        }
    }

    private VpodException NotStarted()
    {
        string cause = string.Join("\n", Printed()).Trim();
        return new($"the server did not start: {(cause.Length > 0 ? cause : "it is not ready")}");
    }

    private string[] Printed()
    {
        errorReader.Join(ExitMilliseconds);
        string[] lines = lastLines.ToArray();
        return lastLines.HasDroppedAny ? ["(earlier lines are left out)", .. lines] : lines;
    }

    /// <summary>A line of the server's standard output. server/startup/owner.rs describes it.</summary>
    private sealed class Message
    {
        [field: DataMember(Name = "warning")] public string? Warning { get; set; }
        [field: DataMember(Name = "ready")] public Ready? Ready { get; set; }
        [field: DataMember(Name = "addressesWanted")] public bool AddressesWanted { get; set; }
    }

    private sealed class Ready
    {
        [field: DataMember(Name = "listen")] public string? Listen { get; set; }
        [field: DataMember(Name = "tokenFile")] public string? TokenFile { get; set; }
    }
}
