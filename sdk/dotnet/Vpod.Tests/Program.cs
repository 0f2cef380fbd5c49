// A test is a public static method that takes nothing and returns a Task.
// With no argument, this runs every test that needs no setup. An argument names a test or a class,
// and --needing-setup lists the others, which the scripts of tests/full/ start by name.
using System;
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

    private static async Task Main(string[] names)
    {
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
