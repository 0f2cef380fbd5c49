using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using Vpod.Contract;
using Vpod.V1;

namespace Vpod;

/// <summary>A pod's launcher. Pass the message of a <see cref="VpodException"/> on to the console, as the call's error.</summary>
public sealed class LauncherPod : AdapterPod
{
    private const int PartSize = 1 << 20;

    internal LauncherPod(Session session) : base(session)
    {
    }

    /// <summary>The 32 bytes that the pod was provisioned with.</summary>
    public byte[] SessionKey => Session.Start.SessionKey;

    /// <summary>The console checks that the launcher answers.</summary>
    public void Ping() => Invoke(new());

    /// <summary>The registered apps.</summary>
    public IReadOnlyList<App> GetInstalledApps() => Invoke(new()).Apps;

    /// <summary>The key and the process id of each app that runs.</summary>
    public IReadOnlyList<RunningApp> GetLaunchedApps() => Invoke(new()).RunningApps;

    /// <summary>Registers an app, or replaces the one with its key, which must be a GUID.</summary>
    public void InstallApp(App app) => Invoke(new() { App = app });

    /// <summary>Kills an app, and removes its entry and its folder.</summary>
    public void UninstallApp(Guid launchKey) => Invoke(new() { LaunchKey = launchKey.ToString() });

    /// <summary>Starts an app, and returns its process id.</summary>
    public int LaunchApp(Guid launchKey) => (int)Invoke(new() { LaunchKey = launchKey.ToString() }).ProcessId;

    /// <summary>Kills one process of an app.</summary>
    public void KillApp(Guid launchKey, int processId) => Invoke(new() { LaunchKey = launchKey.ToString(), ProcessId = (uint)processId });

    /// <summary>Kills every process of an app.</summary>
    public void KillAllOfType(Guid launchKey) => Invoke(new() { LaunchKey = launchKey.ToString() });

    /// <summary>Kills every process.</summary>
    public void KillAllApps() => Invoke(new());

    /// <summary>The volume, from 0 to 1.</summary>
    public double GetVolume() => Invoke(new()).Volume;

    /// <summary>Sets the volume, from 0 to 1.</summary>
    public void SetVolume(double volume) => Invoke(new() { Volume = volume });

    /// <summary>Powers the pod off, or reboots it. The stream then ends, and you have 2 s to write the reply.</summary>
    public void Shutdown(bool restart) => Invoke(new() { Restart = restart });

    /// <summary>Drops the key and the registered apps. The stream then ends, and you have 2 s to write the reply.</summary>
    public void ClearStore() => Invoke(new());

    /// <summary>
    /// Begins an install, and returns its job, a GUID. Its package may come on any connection to this pod, but the
    /// install fails if this connection ends before the package begins.
    /// </summary>
    public Guid BeginInstall() => Guid.Parse(Invoke(new()).Install!.Job);

    /// <summary>An install's phase and percentage, and its error if it failed.</summary>
    public Install GetInstallProgress(Guid job) => Invoke(new() { Job = job.ToString() }).Install!;

    /// <summary>
    /// Reads exactly <paramref name="length"/> bytes of a zip, and gives them to an install. It returns once they
    /// are on disk; the unpacking goes on, and any failure shows in <see cref="GetInstallProgress"/>.
    /// </summary>
    public void WritePackage(Guid job, long length, Stream package)
    {
        var buffer = new byte[Math.Min(length, PartSize)];
        // An empty part first, so that a package that is too large is refused at once.
        WritePackagePart(job, length, buffer, 0, 0);
        for (long left = length; left > 0;)
        {
            int count = package.Read(buffer, 0, (int)Math.Min(left, buffer.Length));
            if (count == 0)
            {
                throw new EndOfStreamException($"The package ended after {length - left} of {length} bytes.");
            }
            WritePackagePart(job, length, buffer, 0, count);
            left -= count;
        }
    }

    /// <summary>Gives an install the next bytes of a zip of <paramref name="length"/> bytes, for a wire that sends each block as a call.</summary>
    public void WritePackagePart(Guid job, long length, byte[] buffer, int offset, int count)
    {
        var part = new PackagePart { Job = job.ToString(), PackageBytes = checked((ulong)length), PartBytes = (ulong)count };
        Session.Request(new() { PackagePart = part }, new ArraySegment<byte>(buffer, offset, count));
    }

    private Reply Invoke(Call call, [CallerMemberName] string method = "")
    {
        call.Method = method;
        return Session.Request(new() { Call = call }).Reply!;
    }
}
