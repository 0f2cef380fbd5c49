using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Runtime.Serialization;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>The server that a client or a fixture starts.</summary>
public class StartOptions
{
    /// <summary>How many pods. By default as many as the config file has, or else eight.</summary>
    public int? Pods { get; set; }

    /// <summary>How many times faster than real time their clocks run.</summary>
    public double? Speed { get; set; }

    /// <summary>The same seed gives the same faults. By default VPOD_SEED, or else a random one.</summary>
    public uint? Seed { get; set; }

    /// <summary>The server's config file, as for a dialect or an adapter.</summary>
    public string? Config { get; set; }
}

/// <summary>A vpod-server that ends with its owner.</summary>
internal sealed class OwnServer : IDisposable
{
    /// <summary>How long a server that has stopped answering gets to end, and its last output to arrive.</summary>
    private const int ExitMilliseconds = 1000;

    private readonly string ready = Path.Combine(Path.GetTempPath(), $"vpod-{Guid.NewGuid():N}.json");
    private readonly LastTexts lastLines = new(40);
    private readonly TaskCompletionSource<bool> endOfOutput = new();
    private readonly Process? process;

    public OwnServer(StartOptions options)
    {
        var flags = new Dictionary<string, object?>
        {
            ["pods"] = options.Pods ?? (options.Config is null ? 8 : null),
            ["speed"] = options.Speed,
            ["seed"] = options.Seed,
            ["config"] = options.Config is null ? null : Files.FullPath(options.Config),
            ["ready-file"] = ready,
        };
        var words = flags.Where(it => it.Value is not null).Select(it => $"--{it.Key}={Convert.ToString(it.Value, CultureInfo.InvariantCulture)}");
        try
        {
            // That variable is vpodctl's too, and then names the token of another server.
            (string, string?)[] variables = [("VPOD_TOKEN_FILE", null)];
            // An ephemeral server exits when its input closes, also if the tests are killed.
            process = Programs.Start("vpod-server", ["--isolated", "--record", .. words], variables);
            process.ErrorDataReceived += (_, line) => Keep(line.Data);
            process.BeginErrorReadLine();
            process.BeginOutputReadLine();
            for (var waited = Stopwatch.StartNew(); !File.Exists(ready);)
            {
                if (process.WaitForExit(1) || waited.Elapsed > VpodApi.Patience)
                {
                    string cause = string.Join("\n", Printed()).Trim();
                    throw new VpodException($"the server did not start: {(cause.Length > 0 ? cause : "it is not ready")}");
                }
            }
            var facts = Json.Read<Ready>(File.ReadAllText(ready));
            Access = new() { Server = facts.Listen, TokenFile = facts.TokenFile };
        }
        catch
        {
            Dispose();
            throw;
        }
    }

    public ConnectOptions Access { get; }

    /// <summary>Lines for a report. There are none if the server still runs.</summary>
    public string[] DescribeExit()
    {
        if (!process!.WaitForExit(ExitMilliseconds))
        {
            return [];
        }
        return [$"The server has exited with {process.ExitCode}. It printed:", .. Printed().Select(it => $"  {it}")];
    }

    public void Dispose()
    {
        using (process)
        {
            process?.StandardInput.BaseStream.Close();
            if (process?.WaitForExit((int)VpodApi.Patience.TotalMilliseconds) == false)
            {
                process.Kill();
            }
        }
        try
        {
            // A server that was killed has left it.
            File.Delete(ready);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // It holds no secret, and must not hide why the server ended.
        }
    }

    private void Keep(string? line)
    {
        if (line is null)
        {
            endOfOutput.TrySetResult(true);
        }
        else
        {
            lastLines.Add(line);
        }
    }

    private string[] Printed()
    {
        endOfOutput.Task.Wait(ExitMilliseconds);
        return lastLines.ToArray();
    }

    [DataContract]
    private sealed class Ready
    {
        [DataMember(Name = "listen")] public string? Listen { get; set; }
        [DataMember(Name = "tokenFile")] public string? TokenFile { get; set; }
    }
}
