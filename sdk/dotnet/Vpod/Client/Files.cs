using System;
using System.IO;

namespace Vpod;

/// <summary>The files that a user names.</summary>
internal static class Files
{
    /// <summary>As in a shell, a first folder named ~ is the home folder.</summary>
    public static string FullPath(string path)
    {
        if (path.Split('/', Path.DirectorySeparatorChar)[0] == "~")
        {
            path = Environment.GetFolderPath(Environment.SpecialFolder.UserProfile) + path.Substring(1);
        }
        return Path.GetFullPath(path);
    }

    /// <summary>Writes a file whole or not at all, so that a full disk leaves the old one as it was.</summary>
    public static void WriteWhole(string path, byte[] bytes)
    {
        bool exists = File.Exists(path);
        if (exists && TryWriteEmpty(path, bytes))
        {
            return;
        }
#if NET
        // A link stays a link.
        path = (exists ? File.ResolveLinkTarget(path, returnFinalTarget: true)?.FullName : null) ?? path;
#endif
        string draft = Path.Combine(Path.GetDirectoryName(path)!, $".vpod-draft-{Guid.NewGuid():N}");
        try
        {
            using (var file = new FileStream(draft, FileMode.CreateNew))
            {
#if NET
                // On Windows, Replace keeps the permissions.
                if (exists && !OperatingSystem.IsWindows())
                {
                    File.SetUnixFileMode(draft, File.GetUnixFileMode(path));
                }
#endif
                file.Write(bytes, 0, bytes.Length);
                file.Flush(flushToDisk: true);
            }
            if (exists)
            {
                File.Replace(draft, path, null);
            }
            else
            {
                File.Move(draft, path);
            }
        }
        finally
        {
            File.Delete(draft);
        }
    }

    /// <summary>
    /// A pipe or a device must not be replaced, and .NET cannot tell one from an empty file. None has contents to lose.
    /// This also refuses a file that its owner has made read-only.
    /// </summary>
    private static bool TryWriteEmpty(string path, byte[] bytes)
    {
        using var file = new FileStream(path, FileMode.Open, FileAccess.Write);
        if (file.CanSeek && file.Length > 0)
        {
            return false;
        }
        file.Write(bytes, 0, bytes.Length);
        return true;
    }
}
