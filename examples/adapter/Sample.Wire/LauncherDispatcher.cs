using System;
using System.Collections.Generic;
using System.IO;

namespace Sample.Wire;

/// <summary>The pod's end of the launcher link.</summary>
public static class LauncherDispatcher
{
    /// <summary>
    /// Serves one connection until the console closes it, and leaves the stream open. A wrong key throws
    /// AuthenticationException, a bad frame InvalidDataException and a broken link IOException.
    /// </summary>
    public static void Serve(Stream stream, byte[] key, ILauncherService service)
    {
        using var channel = SecureChannel.Accept(stream, key);
        while (channel.ReceiveMessage() is { } call)
        {
            byte[] request = call.BaseStream.Take(4);
            byte[] answer;
            PackageStream? package = null;
            try
            {
                answer = [.. request, 1, .. Bytes.Build(result => Invoke(service, call, result, length => package = new(channel, length)))];
            }
            catch (Exception error)
            {
                answer = [.. request, 0, .. Bytes.Build(result => result.Write(error.Message))];
            }
            // The console listens only after its last block, even if the service gave up early.
            package?.SkipRest();
            channel.Send(answer);
        }
    }

    private static void Invoke(ILauncherService service, BinaryReader call, BinaryWriter result, Func<long, Stream> openPackage)
    {
        switch ((Method)call.ReadByte())
        {
            case Method.Ping: service.Ping(); break;
            case Method.GetVersion: result.Write(service.GetVersion()); break;
            case Method.GetInstalledApps: WriteList(result, service.GetInstalledApps(), app => result.Write(app)); break;
            case Method.RegisterApp: service.RegisterApp(call.ReadApp()); break;
            case Method.UninstallApp: service.UninstallApp(call.ReadGuid()); break;
            case Method.LaunchApp: result.Write(service.LaunchApp(call.ReadGuid())); break;
            case Method.KillApp: service.KillApp(call.ReadInt32()); break;
            case Method.KillAllOfType: service.KillAllOfType(call.ReadGuid()); break;
            case Method.KillAll: service.KillAll(); break;
            case Method.GetVolume: result.Write(Launcher.Volume(service.GetVolume())); break;
            case Method.SetVolume: service.SetVolume(Launcher.Volume(call.ReadByte())); break;
            case Method.Restart: service.Restart(); break;
            case Method.Shutdown: service.Shutdown(); break;
            case Method.ClearStore: service.ClearStore(); break;
            case Method.BeginInstall: result.Write(service.BeginInstall()); break;
            case Method.GetRunningApps:
                WriteList(result, service.GetRunningApps(), app =>
                {
                    result.Write(app.AppId);
                    result.Write(app.Pid);
                });
                break;
            case Method.UploadPackage:
                int job = call.ReadInt32();
                long length = call.ReadInt64();
                service.UploadPackage(job, length, openPackage(length));
                break;
            case Method.GetInstallProgress:
                InstallProgress progress = service.GetInstallProgress(call.ReadInt32());
                result.Write(checked((byte)progress.Percent));
                result.Write(progress.Error != null);
                result.Write(progress.Error ?? "");
                break;
            default: throw new InvalidDataException("unknown method");
        }
    }

    private static void WriteList<T>(BinaryWriter result, IReadOnlyList<T> items, Action<T> writeItem)
    {
        result.Write(checked((ushort)items.Count));
        foreach (T item in items)
        {
            writeItem(item);
        }
    }
}
