// A test is a public static method that takes nothing and returns a Task.
// With no argument, this runs every test that needs no setup. An argument names a test or a class,
// and --needing-setup lists the others, which the scripts of tests/full/ start by name.
// After --helper, this program is instead one of those in Helpers.cs, which tests start.
using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Threading.Tasks;

namespace Vpod.Tests;

/// <summary>Marks a class whose tests work only under a lease, on a full disk, or in the like.</summary>
[AttributeUsage(AttributeTargets.Class)]
internal sealed class NeedsSetupAttribute : Attribute;

internal static class Program
{
    /// <summary>The repository.</summary>
    public static string Root => Environment.GetEnvironmentVariable("VPOD_ROOT")!;

    public static bool IsWindows => Path.DirectorySeparatorChar == '\\';

    /// <summary>The words that start this program again, with these arguments.</summary>
    public static string[] Self(params string[] arguments)
    {
        string program = Assembly.GetExecutingAssembly().Location;
#if NET
        return [Environment.ProcessPath!, program, .. arguments];
#else
        return IsWindows ? [program, .. arguments] : ["mono", program, .. arguments];
#endif
    }

    /// <summary>Writes a config file whose adapter is one of the helpers, and returns its name.</summary>
    public static string ConfigWithAdapter(string helper, string more = "")
    {
        string file = $"{Path.GetRandomFileName()}.toml";
        File.WriteAllText(file, $"adapter = '\"{string.Join("\" \"", Self("--helper", helper))}\"'\n{more}");
        return file;
    }

    /// <summary>Only a failing test waits the whole minute.</summary>
    public static async Task Eventually(Func<Task<bool>> holds)
    {
        for (var waited = Stopwatch.StartNew(); !await holds(); await Task.Delay(5))
        {
            Assert(waited.Elapsed.TotalMinutes < 1, "waited in vain");
        }
    }

    public static void Equal<T>(T expected, T actual) => Assert(Equals(expected, actual), $"expected {expected}, got {actual}");

    public static void Has(string text, string part) => Assert(text.Contains(part), $"\"{part}\" is not in: {text}");

    public static void Lacks(string text, string part) => Assert(!text.Contains(part), $"\"{part}\" is in: {text}");

    public static void Assert(bool holds, string otherwise) => _ = holds ? 0 : throw new InvalidOperationException(otherwise);

    public static Task<VpodException> Refusal(Func<Task> work) => Thrown<VpodException>(work);

    public static async Task<T> Thrown<T>(Func<Task> work) where T : Exception
    {
        try
        {
            await work();
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException("it was not refused");
    }

    private static bool IsTest(MethodInfo method) => method.ReturnType == typeof(Task) && method.GetParameters().Length == 0;

    private static bool NeedsSetup(MethodInfo test) => test.DeclaringType!.IsDefined(typeof(NeedsSetupAttribute));

    // Under Wine, an exception that nobody catches can end the program with the exit code 0.
    private static async Task<int> Main(string[] names)
    {
        try
        {
            await RunAsync(names);
            return 0;
        }
        catch (Exception error)
        {
            Console.Error.WriteLine(error);
            return 1;
        }
    }

    private static async Task RunAsync(string[] names)
    {
        if (names.FirstOrDefault() == "--helper")
        {
            Helpers.Run([.. names.Skip(1)]);
            return;
        }
        Type[] types = typeof(Program).Assembly.GetTypes();
        MethodInfo[] all = [.. types.SelectMany(it => it.GetMethods(BindingFlags.Public | BindingFlags.Static)).Where(IsTest)];
        if (names.FirstOrDefault() == "--needing-setup")
        {
            Console.WriteLine(string.Join(" ", all.Where(NeedsSetup).Select(it => it.Name)));
            return;
        }
        if (names.Length == 0)
        {
            await RunAsync([.. all.Where(it => !NeedsSetup(it))], "that needs no setup");
        }
        foreach (string name in names)
        {
            await RunAsync([.. all.Where(it => it.DeclaringType!.Name == name || it.Name == name)], name);
        }
    }

    private static async Task RunAsync(MethodInfo[] tests, string wanted)
    {
        Assert(tests.Length > 0, $"there is no test {wanted}");
        foreach (MethodInfo test in tests)
        {
            await (Task)test.Invoke(null, null)!;
            Console.WriteLine($"ok: {test.Name}");
        }
    }
}
