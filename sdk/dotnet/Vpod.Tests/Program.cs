// Runs the tests whose class or name is an argument. tests/full/csharp.sh gives each what it needs.
using System;
using System.Linq;
using System.Reflection;
using System.Threading.Tasks;

namespace Vpod.Tests;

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

    private static async Task Main(string[] names)
    {
        var all = typeof(Program).Assembly.GetTypes().SelectMany(it => it.GetMethods(BindingFlags.Public | BindingFlags.Static));
        foreach (string name in names)
        {
            MethodInfo[] tests = [.. all.Where(it => it.DeclaringType!.Name == name || it.Name == name)];
            Assert(tests.Length > 0, $"there is no test {name}");
            foreach (MethodInfo test in tests)
            {
                await (Task)test.Invoke(null, null)!;
                Console.WriteLine($"ok: {test.Name}");
            }
        }
    }
}
