using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Sample.Wire;

/// <summary>The console's proxy, one call at a time. Making it shakes hands; disposing of it closes the stream.</summary>
public sealed class LauncherClient(Stream stream, byte[] key) : ILauncherService, IDisposable
{
    private readonly SecureChannel channel = SecureChannel.Connect(stream, key);
    private int request;

    public void Ping() => Call(Method.Ping);
    public string GetVersion() => Call(Method.GetVersion).ReadString();
    public IReadOnlyList<AppEntry> GetInstalledApps() => CallForList(Method.GetInstalledApps, Launcher.ReadApp);
    public IReadOnlyList<RunningApp> GetRunningApps() => CallForList(Method.GetRunningApps, r => new RunningApp(r.ReadGuid(), r.ReadInt32()));
    public void RegisterApp(AppEntry app) => Call(Method.RegisterApp, w => w.Write(app));
    public void UninstallApp(Guid appId) => Call(Method.UninstallApp, w => w.Write(appId));
    public int LaunchApp(Guid appId) => Call(Method.LaunchApp, w => w.Write(appId)).ReadInt32();
    public void KillApp(int pid) => Call(Method.KillApp, w => w.Write(pid));
    public void KillAllOfType(Guid appId) => Call(Method.KillAllOfType, w => w.Write(appId));
    public void KillAll() => Call(Method.KillAll);
    public int GetVolume() => Call(Method.GetVolume).ReadByte();
    public void SetVolume(int volume) => Call(Method.SetVolume, w => w.Write(Launcher.Volume(volume)));
    public void Restart() => Call(Method.Restart);
    public void Shutdown() => Call(Method.Shutdown);
    public void ClearStore() => Call(Method.ClearStore);
    public int BeginInstall() => Call(Method.BeginInstall).ReadInt32();

    public void UploadPackage(int job, long length, Stream package)
    {
        Send(Method.UploadPackage, writer =>
        {
            writer.Write(job);
            writer.Write(length);
        });
        for (long left = length; left > 0; left -= SecureChannel.MaxFrame)
        {
            channel.Send(package, (int)Math.Min(left, SecureChannel.MaxFrame));
        }
        ReadAnswer();
    }

    public InstallProgress GetInstallProgress(int job)
    {
        BinaryReader answer = Call(Method.GetInstallProgress, w => w.Write(job));
        return new InstallProgress(answer.ReadByte(), answer.ReadBoolean() ? answer.ReadString() : null);
    }

    public void Dispose()
    {
        channel.Dispose();
        stream.Dispose();
    }

    private List<T> CallForList<T>(Method method, Func<BinaryReader, T> readItem)
    {
        BinaryReader answer = Call(method);
        return [.. Enumerable.Range(0, answer.ReadUInt16()).Select(_ => readItem(answer))];
    }

    private BinaryReader Call(Method method, Action<BinaryWriter>? arguments = null)
    {
        Send(method, arguments);
        return ReadAnswer();
    }

    private void Send(Method method, Action<BinaryWriter>? arguments) => channel.Send(Bytes.Build(writer =>
    {
        writer.Write(++request);
        writer.Write((byte)method);
        arguments?.Invoke(writer);
    }));

    private BinaryReader ReadAnswer()
    {
        BinaryReader answer = channel.ReceiveMessage() ?? throw Bytes.Closed();
        if (answer.ReadInt32() != request)
        {
            throw new InvalidDataException("the pod answered a different request");
        }
        return answer.ReadBoolean() ? answer : throw new LauncherException(answer.ReadString());
    }
}
