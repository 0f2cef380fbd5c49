using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>Runs vpod-server and vpodctl: from the folder that VPOD_BIN names, or else the package's, or else from PATH.</summary>
internal static class Programs
{
    /// <summary>All three of its streams are pipes. A variable with no value is removed.</summary>
    public static Process Start(string name, IEnumerable<string> words, (string Name, string? Value)[] variables)
    {
        var start = new ProcessStartInfo(Find(name), string.Join(" ", words.Select(Quote)))
        {
            UseShellExecute = false,
            CreateNoWindow = true,
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            RedirectStandardError = true,
            StandardOutputEncoding = Encoding.UTF8,
            StandardErrorEncoding = Encoding.UTF8,
        };
        foreach ((string key, string? value) in variables)
        {
            start.EnvironmentVariables.Remove(key);
            if (value is not null)
            {
                start.EnvironmentVariables.Add(key, value);
            }
        }
        try
        {
            return Process.Start(start)!;
        }
        catch (Win32Exception error)
        {
            string advice = File.Exists(start.FileName) ? "its owner must let this user run it" : "set VPOD_BIN to its folder";
            throw new VpodException($"cannot start {start.FileName}; {advice}: {error.Message}", cause: error);
        }
    }

    /// <summary>If it fails, <paramref name="failures"/> gets all that it printed.</summary>
    public static async Task<string> VpodctlAsync(IEnumerable<string> words, (string, string?)[] variables, LastTexts? failures = null, string input = "")
    {
        using Process process = Start("vpodctl", words, variables);
        Task<string[]> printed = Task.WhenAll(process.StandardOutput.ReadToEndAsync(), process.StandardError.ReadToEndAsync());
        try
        {
            // The writer around this stream has the console's encoding, which need not be UTF-8.
            using Stream pipe = process.StandardInput.BaseStream;
            byte[] bytes = Encoding.UTF8.GetBytes(input);
            await pipe.WriteAsync(bytes, 0, bytes.Length).ConfigureAwait(false);
        }
        catch (IOException)
        {
            // It has exited without reading, and its output says why.
        }
        string[] texts = await printed.ConfigureAwait(false);
        process.WaitForExit();
        if (process.ExitCode == 0)
        {
            return texts[0];
        }
        // Its words are left out, since they may have a key that no server knows.
        string outcome = $"vpodctl exited with {process.ExitCode}\n{texts[0]}{texts[1]}".Trim();
        failures?.Add(outcome);
        string code = process.ExitCode switch { 2 => "invalid_argument", 3 => "failed_precondition", 4 => "unavailable", _ => "unknown" };
        string cause = texts[1].Length > 0 ? Regex.Replace(texts[1], "^error: ", "").Trim() : outcome;
        throw new VpodException(cause, code);
    }

    private static string Find(string name)
    {
        bool isWindows = RuntimeInformation.IsOSPlatform(OSPlatform.Windows);
        name += isWindows ? ".exe" : "";
        string own = Path.Combine(AppDomain.CurrentDomain.BaseDirectory, "vpod-programs", name);
        if (ConnectOptions.Variable("VPOD_BIN") is { } folder)
        {
            return Path.GetFullPath(Path.Combine(folder, name));
        }
        if (!File.Exists(own))
        {
            return name;
        }
        // A package keeps no file modes. If this fails, the start says so.
        _ = isWindows ? 0 : Chmod(Encoding.UTF8.GetBytes(own + "\0"), 0b111_101_101);
        return own;
    }

    /// <summary>.NET Framework takes one line, which every runtime splits by Windows' rules.</summary>
    private static string Quote(string word) => $"\"{Regex.Replace(word, @"(\\*)(""|\z)", it => it.Groups[1].Value + it.Value.Replace("\"", "\\\""))}\"";

    [DllImport("libc", EntryPoint = "chmod")]
    private static extern int Chmod(byte[] path, uint mode);
}
