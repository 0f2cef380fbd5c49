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
    private readonly Process? process;

    public OwnServer(StartOptions options)
    {
        string ready = Path.Combine(Path.GetTempPath(), $"vpod-{Guid.NewGuid():N}.json");
        var flags = new Dictionary<string, object?>
        {
            ["pods"] = options.Pods ?? (options.Config is null ? 8 : null),
            ["speed"] = options.Speed,
            ["seed"] = options.Seed,
            ["config"] = options.Config,
            ["ready-file"] = ready,
        };
        var words = flags.Where(it => it.Value is not null).Select(it => $"--{it.Key}={Convert.ToString(it.Value, CultureInfo.InvariantCulture)}");
        try
        {
            // An ephemeral server exits when its input closes, also if the tests are killed.
            process = Programs.Start("vpod-server", ["--isolated", "--record", .. words], []);
            process.BeginOutputReadLine();
            Task<string> errors = process.StandardError.ReadToEndAsync();
            for (var waited = Stopwatch.StartNew(); !File.Exists(ready);)
            {
                if (process.WaitForExit(1) || waited.Elapsed > VpodApi.Patience)
                {
                    throw new VpodException($"the server did not start: {(errors.Wait(1000) ? errors.Result.Trim() : "it is not ready")}");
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
    }

    [DataContract]
    private sealed class Ready
    {
        [DataMember(Name = "listen")] public string? Listen { get; set; }
        [DataMember(Name = "tokenFile")] public string? TokenFile { get; set; }
    }
}
