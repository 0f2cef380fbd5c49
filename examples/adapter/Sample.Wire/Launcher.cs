using System;
using System.Collections.Generic;
using System.IO;

namespace Sample.Wire;

public sealed record AppEntry(Guid Id, string DisplayName, string Exe, string WorkingDirectory, string Arguments, bool AutoRestart);

public sealed record RunningApp(Guid AppId, int Pid);

/// <summary>0-50 is receiving, 50-95 extracting and 99 complete. A failed job has an error text.</summary>
public sealed record InstallProgress(int Percent, string? Error = null)
{
    public const int Complete = 99;
}

/// <summary>The pod refused a call. The connection is still good.</summary>
public sealed class LauncherException(string message) : Exception(message);

/// <summary>What a pod's launcher does. An exception thrown here reaches the console as a <see cref="LauncherException"/>.</summary>
public interface ILauncherService
{
    void Ping();
    string GetVersion();
    IReadOnlyList<AppEntry> GetInstalledApps();
    IReadOnlyList<RunningApp> GetRunningApps();
    void RegisterApp(AppEntry app);
    void UninstallApp(Guid appId);
    /// <summary>Returns the process id.</summary>
    int LaunchApp(Guid appId);
    void KillApp(int pid);
    void KillAllOfType(Guid appId);
    void KillAll();
    /// <summary>From 0 to 100.</summary>
    int GetVolume();
    void SetVolume(int volume);
    void Restart();
    void Shutdown();
    /// <summary>Forgets the session key and the registered apps.</summary>
    void ClearStore();
    /// <summary>Returns a job id, which can be polled before its package arrives.</summary>
    int BeginInstall();
    /// <summary>Comes on a second connection. The stream reads forward only, and only during the call.</summary>
    void UploadPackage(int job, long length, Stream package);
    InstallProgress GetInstallProgress(int job);
}

/// <summary>A call is request id (4), method (1), arguments. Its answer is request id (4), success (1), result or error text.</summary>
public static class Launcher
{
    public const int Port = 53290;

    internal static void Write(this BinaryWriter writer, AppEntry app)
    {
        writer.Write(app.Id);
        writer.Write(app.DisplayName);
        writer.Write(app.Exe);
        writer.Write(app.WorkingDirectory);
        writer.Write(app.Arguments);
        writer.Write(app.AutoRestart);
    }

    internal static AppEntry ReadApp(this BinaryReader reader) =>
        new(reader.ReadGuid(), reader.ReadString(), reader.ReadString(), reader.ReadString(), reader.ReadString(), reader.ReadBoolean());

    internal static byte Volume(int volume) =>
        volume is >= 0 and <= 100 ? (byte)volume : throw new ArgumentException($"volume {volume} is not from 0 to 100");
}

internal enum Method : byte
{
    Ping = 1, GetVersion, GetInstalledApps, GetRunningApps, RegisterApp, UninstallApp, LaunchApp, KillApp, KillAllOfType,
    KillAll, GetVolume, SetVolume, Restart, Shutdown, ClearStore, BeginInstall, UploadPackage, GetInstallProgress,
}
