using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading;
using Sample.Wire;
using Vpod;

namespace Sample.Adapter;

/// <summary>The wire library's own interface, with each call forwarded to the pod.</summary>
internal sealed class LauncherService(LauncherPod pod) : ILauncherService
{
    // This wire numbers its installs, and the pod gives each a GUID. All connections share the table.
    private static readonly ConcurrentDictionary<int, Guid> Jobs = new();
    private static int lastJob;

    public void Ping() => pod.Ping();

    // vPOD has no such call, so the adapter answers it.
    public string GetVersion()
    {
        pod.Note("GetVersion");
        return $"vPOD, host {pod.GetStatus().Settings?.HostId}";
    }

    public IReadOnlyList<AppEntry> GetInstalledApps() =>
        [.. pod.GetInstalledApps().Select(app =>
            new AppEntry(Guid.Parse(app.LaunchKey), app.DisplayName, app.ExeFile, app.WorkingDirectory, app.Arguments, app.AutoRestart))];

    public IReadOnlyList<RunningApp> GetRunningApps() =>
        [.. pod.GetLaunchedApps().Select(app => new RunningApp(Guid.Parse(app.LaunchKey), (int)app.ProcessId))];

    public void RegisterApp(AppEntry app) => pod.InstallApp(new()
    {
        LaunchKey = app.Id.ToString(),
        DisplayName = app.DisplayName,
        ExeFile = app.Exe,
        WorkingDirectory = app.WorkingDirectory,
        Arguments = app.Arguments,
        AutoRestart = app.AutoRestart,
    });

    public void UninstallApp(Guid id) => pod.UninstallApp(id);

    public int LaunchApp(Guid id) => pod.LaunchApp(id);

    public void KillApp(int pid) => pod.KillApp(GetRunningApps().First(app => app.Pid == pid).AppId, pid);

    public void KillAllOfType(Guid id) => pod.KillAllOfType(id);

    public void KillAll() => pod.KillAllApps();

    public int GetVolume() => (int)Math.Round(pod.GetVolume() * 100);

    public void SetVolume(int volume) => pod.SetVolume(volume / 100.0);

    public void Restart() => pod.Shutdown(restart: true);

    public void Shutdown() => pod.Shutdown(restart: false);

    public void ClearStore() => pod.ClearStore();

    public int BeginInstall()
    {
        int job = Interlocked.Increment(ref lastJob);
        Jobs[job] = pod.BeginInstall();
        return job;
    }

    public void UploadPackage(int job, long length, Stream package) => pod.WritePackage(Jobs[job], length, package);

    public InstallProgress GetInstallProgress(int job)
    {
        var install = pod.GetInstallProgress(Jobs[job]);
        return new((int)install.Percent, install.Error.Length > 0 ? install.Error : null);
    }
}
