using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

internal static class ReleasedTests
{
    /// <summary>It leaves today's list in csharp.txt. buf guards the messages of Vpod.V1.</summary>
    public static Task AllThatWasReleasedIsOffered()
    {
        const BindingFlags Own = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static | BindingFlags.DeclaredOnly;
        static string Name(Type type) => Regex.Replace(type.ToString(), @"\w+\.|`\d", "");
        var members = typeof(VpodClient).Assembly.GetExportedTypes().Where(it => it.Namespace != "Vpod.V1")
            .SelectMany(it => it.GetMembers(Own).OfType<MethodBase>()).Where(it => it.IsPublic || it.IsFamily);
        string[] offered = [.. members.SelectMany(member => member.GetParameters()
            .Select(it => $" {it.Name} at {it.Position}: {Name(it.ParameterType)}")
            .Prepend($": {Name((member as MethodInfo)?.ReturnType ?? typeof(void))}")
            .Select(it => $"{member.DeclaringType!.FullName}.{member.Name}{it}"))];
        File.WriteAllLines("csharp.txt", offered.Distinct().OrderBy(it => it, StringComparer.Ordinal));
        string[] files = Directory.GetFiles(Path.Combine(Root, "tests/released"), "csharp.txt", SearchOption.AllDirectories);
        Assert(files.Length > 0, "no release has a csharp.txt");
        Equal("", string.Join("\n", files.SelectMany(File.ReadAllLines).Except(offered)));
        return Task.CompletedTask;
    }

    /// <summary>Programs that were built against one release look for this very name in the next.</summary>
    public static Task TheStrongNameStays()
    {
        Has(typeof(VpodClient).Assembly.FullName!, "PublicKeyToken=d5bcbfe822f1c9c6");
        return Task.CompletedTask;
    }
}
