using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>Runs vpod-server and vpodctl.</summary>
internal static class Programs
{
    /// <summary>All three of its streams are pipes. A variable with no value is removed.</summary>
    public static Process Start(string name, IEnumerable<string> words, IReadOnlyDictionary<string, string?>? variables, string? folder = null)
    {
        var start = new ProcessStartInfo(ProgramFiles.Find(name), CommandLine(words))
        {
            UseShellExecute = false,
            CreateNoWindow = true,
            WorkingDirectory = folder ?? "",
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            RedirectStandardError = true,
            StandardOutputEncoding = Encoding.UTF8,
            StandardErrorEncoding = Encoding.UTF8,
        };
        foreach (KeyValuePair<string, string?> variable in variables ?? new Dictionary<string, string?>())
        {
            start.Environment.Remove(variable.Key);
            if (variable.Value is not null)
            {
                start.Environment.Add(variable.Key, variable.Value);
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

    /// <summary>Closes the input of a program that then ends by itself, and waits for that.</summary>
    public static void End(Process process)
    {
        using (process)
        {
            CloseInput(process);
            if (!process.WaitForExit((int)VpodApi.Patience.TotalMilliseconds))
            {
                process.Kill();
            }
        }
    }

    /// <summary>If it fails, <paramref name="failures"/> gets all that it printed.</summary>
    public static async Task<string> VpodctlAsync(IEnumerable<string> words, IReadOnlyDictionary<string, string?>? variables, Newest<string>? failures = null, string input = "")
    {
        using Process process = Start("vpodctl", words, variables);
        Task<string> errors = OnOwnThread(process.StandardError.ReadToEnd);
        string output = await OnOwnThread(() =>
        {
            // The hidden command, which alone has input, reads it before it prints.
            Write(process, input);
            CloseInput(process);
            string text = process.StandardOutput.ReadToEnd();
            process.WaitForExit();
            return text;
        }).ConfigureAwait(false);
        string complaint = await errors.ConfigureAwait(false);
        if (process.ExitCode == 0)
        {
            return output;
        }
        // Its words are left out, since they may have a key that no server knows.
        string outcome = $"vpodctl exited with {process.ExitCode}\n{output}{complaint}".Trim();
        failures?.Add(outcome);
        string code = process.ExitCode switch { 2 => "invalid_argument", 3 => "failed_precondition", 4 => "unavailable", _ => "unknown" };
        const string Prefix = "error: ";
        string cause = complaint.StartsWith(Prefix, StringComparison.Ordinal) ? complaint.Substring(Prefix.Length) : complaint;
        throw new VpodException(cause.Length > 0 ? cause.Trim() : outcome, code);
    }

    public static void Write(Process process, string text)
    {
        try
        {
            // The writer around this stream has the console's encoding, which need not be UTF-8.
            byte[] bytes = Encoding.UTF8.GetBytes(text);
            process.StandardInput.BaseStream.Write(bytes, 0, bytes.Length);
            process.StandardInput.BaseStream.Flush();
        }
        catch (Exception error) when (error is IOException or ObjectDisposedException)
        {
            // It has exited without reading, and its output says why.
        }
    }

    public static void CloseInput(Process process)
    {
        try
        {
            process.StandardInput.BaseStream.Close();
        }
        catch (IOException)
        {
            // It has exited already.
        }
    }

    /// <summary>
    /// On Windows even an asynchronous read of a process's pipe blocks a thread of the pool, and parallel tests would
    /// use them all up.
    /// </summary>
    public static Task<T> OnOwnThread<T>(Func<T> read) => Task.Factory.StartNew(
        read, CancellationToken.None, TaskCreationOptions.LongRunning | TaskCreationOptions.RunContinuationsAsynchronously, TaskScheduler.Default);

    /// <summary>Reads the pipe on a thread of its own, for the reason of <see cref="OnOwnThread"/>.</summary>
    public static Thread ReadLines(StreamReader pipe, Action<string> handle, Action? atEnd = null)
    {
        var thread = new Thread(() =>
        {
            using (pipe)
            {
                while (pipe.ReadLine() is { } line)
                {
                    handle(line);
                }
            }
            atEnd?.Invoke();
        })
        { IsBackground = true };
        thread.Start();
        return thread;
    }

    /// <summary>.NET Framework takes one line, which every runtime splits by Windows' rules.</summary>
    private static string CommandLine(IEnumerable<string> words)
    {
        var line = new StringBuilder();
        foreach (string word in words)
        {
            line.Append(" \"");
            int backslashes = 0;
            foreach (char letter in word)
            {
                // Backslashes count as escapes only before a quote.
                line.Append('\\', letter == '"' ? backslashes + 1 : 0).Append(letter);
                backslashes = letter == '\\' ? backslashes + 1 : 0;
            }
            line.Append('\\', backslashes).Append('"');
        }
        return line.ToString();
    }
}
