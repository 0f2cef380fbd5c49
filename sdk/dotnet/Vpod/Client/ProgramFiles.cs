using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text;

namespace Vpod;

/// <summary>Finds vpod-server and vpodctl: in the folder that VPOD_BIN names, or else the package's, or else on PATH.</summary>
internal static class ProgramFiles
{
    /// <summary>Vpod.targets writes the programs' folder into each assembly that uses the package, under this key.</summary>
    private const string MetadataKey = "VpodPrograms";

    private static bool IsWindows => Path.DirectorySeparatorChar == '\\';

    public static string Find(string name)
    {
        name += IsWindows ? ".exe" : "";
        if (ConnectOptions.Variable("VPOD_BIN") is { } chosen)
        {
            return Path.GetFullPath(Path.Combine(chosen, name));
        }
        foreach (string folder in PackageFolders())
        {
            string path = Path.Combine(folder, name);
            if (File.Exists(path))
            {
                // A package keeps no file modes. If this fails, the start says so.
                _ = IsWindows ? 0 : Chmod(Encoding.UTF8.GetBytes(path + "\0"), 0b111_101_101);
                return path;
            }
        }
        // Given a bare name, Windows would look in the present folder first.
        foreach (string folder in (ConnectOptions.Variable("PATH") ?? "").Split(Path.PathSeparator))
        {
            string path = $"{folder.Trim('"')}{Path.DirectorySeparatorChar}{name}";
            if (folder.Length > 0 && File.Exists(path))
            {
                return Path.GetFullPath(path);
            }
        }
        throw new VpodException($"there is no {name} beside the tests or on PATH; set VPOD_BIN to its folder");
    }

    private static IEnumerable<string> PackageFolders()
    {
        yield return Path.Combine(AppDomain.CurrentDomain.BaseDirectory, "vpod-programs");
        // A runner may copy only the assemblies elsewhere, as MSTest does for [DeploymentItem].
        foreach (Assembly assembly in AppDomain.CurrentDomain.GetAssemblies())
        {
            foreach (AssemblyMetadataAttribute metadata in MetadataOf(assembly))
            {
                if (metadata is { Key: MetadataKey, Value: { } folder })
                {
                    yield return folder;
                }
            }
        }
    }

    private static IEnumerable<AssemblyMetadataAttribute> MetadataOf(Assembly assembly)
    {
        try
        {
            return assembly.GetCustomAttributes<AssemblyMetadataAttribute>();
        }
        catch (Exception error) when (error is IOException or TypeLoadException)
        {
            // One of its other attributes comes from an assembly that is missing.
            return [];
        }
    }

    [DllImport("libc", EntryPoint = "chmod")]
    private static extern int Chmod(byte[] path, uint mode);
}
