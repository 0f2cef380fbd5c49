using System;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Sample.Wire;

namespace Sample.Operator;

/// <summary>The commands that provision a pod and use its launcher.</summary>
internal static class Site
{
    public static void Provision(Network network, IPAddress address, string passphrase, string keyFile, int beaconPort)
    {
        using var udp = new UdpClient(AddressFamily.InterNetwork);
        // Several consoles may listen at once. Loopback's broadcast address keeps them off the real network.
        udp.Client.SetSocketOption(SocketOptionLevel.Socket, SocketOptionName.ReuseAddress, true);
        udp.Client.Bind(new IPEndPoint(IPAddress.Parse("127.255.255.255"), beaconPort));
        Beacon? beacon = null;
        network.WaitFor($"a beacon from {address}", () =>
        {
            while (beacon == null && udp.Client.Poll(0, SelectMode.SelectRead))
            {
                IPEndPoint? sender = null;
                byte[] datagram = udp.Receive(ref sender);
                beacon = sender.Address.Equals(address) ? Beacon.Parse(datagram) : null;
            }
            return beacon != null;
        });

        string requestId = beacon!.RequestId;
        var config = new PodConfig($"pod-{address.GetAddressBytes()[3]}", address, IPAddress.Parse("255.0.0.0"), IPAddress.Loopback, IPAddress.Loopback);
        byte[] answer = SecureConfig.Seal(config, requestId, passphrase);
        udp.Send(answer, answer.Length, new IPEndPoint(address, SecureConfig.ConfigPort));
        try
        {
            using Stream stream = network.Connect(address, SecureConfig.ConfigPort);
            byte[] key = SecureConfig.DeliverKey(stream, requestId, passphrase);
            File.WriteAllText(keyFile, string.Concat(key.Select(b => $"{b:x2}")) + "\n");
        }
        catch (TimeoutException error)
        {
            // A pod ignores a configuration that it cannot open.
            throw new TimeoutException($"{error.Message}; is the passphrase right?");
        }
        Console.WriteLine($"provisioned {config.Name} (request {requestId})");
    }

    public static void Install(Network network, IPAddress address, string keyFile, string zip)
    {
        using FileStream package = File.OpenRead(zip);
        using LauncherClient launcher = Open(network, address, keyFile);
        int job = launcher.BeginInstall();
        using LauncherClient uploader = Open(network, address, keyFile);
        Task upload = Network.Start(() => uploader.UploadPackage(job, package.Length, package));
        var progress = new InstallProgress(0);
        while (progress.Percent != InstallProgress.Complete)
        {
            // The deadline is for each step forward, so a large package may take as long as it needs.
            int before = progress.Percent;
            network.WaitFor($"the install to get past {before}%", () =>
            {
                progress = launcher.GetInstallProgress(job);
                if (progress.Error != null)
                {
                    throw new LauncherException($"install failed: {progress.Error}");
                }
                if (upload.IsFaulted)
                {
                    throw new IOException($"install failed: {Network.Cause(upload.Exception!.InnerException!)}");
                }
                return progress.Percent > before;
            });
        }
        upload.GetAwaiter().GetResult();
        Console.WriteLine($"installed {Path.GetFileName(zip)}");
    }

    /// <summary>Leaves out Shutdown and ClearStore, after which the pod could not be restarted.</summary>
    public static void Manage(Network network, IPAddress address, string keyFile)
    {
        using LauncherClient launcher = Open(network, address, keyFile);
        launcher.Ping();
        var app = new AppEntry(Guid.NewGuid(), "Sample Game", @"C:\Games\Sample\game.exe", @"C:\Games\Sample", "-demo", AutoRestart: false);
        launcher.RegisterApp(app);
        network.WaitFor("the app to be listed", () => launcher.GetInstalledApps().Contains(app));
        var process = new RunningApp(app.Id, launcher.LaunchApp(app.Id));
        network.WaitFor("the app to run", () => launcher.GetRunningApps().Contains(process));
        launcher.KillApp(process.Pid);
        network.WaitFor("the app to end", () => !launcher.GetRunningApps().Contains(process));
        launcher.KillAllOfType(app.Id);
        launcher.KillAll();
        network.WaitFor("all apps to end", () => launcher.GetRunningApps().Count == 0);
        launcher.SetVolume(37);
        network.WaitFor("the volume to be 37", () => launcher.GetVolume() == 37);
        string version = launcher.GetVersion();
        if (version.Length == 0)
        {
            throw new InvalidDataException("the launcher's version is empty");
        }
        launcher.UninstallApp(app.Id);
        network.WaitFor("the app to be unlisted", () => launcher.GetInstalledApps().All(other => other.Id != app.Id));
        Network.AllowHangUp(launcher.Restart);
        Console.WriteLine($"managed launcher {version}");
    }

    private static LauncherClient Open(Network network, IPAddress address, string keyFile)
    {
        string hex = File.ReadAllText(keyFile).Trim();
        if (!Regex.IsMatch(hex, "^[0-9A-Fa-f]{64}$"))
        {
            throw new InvalidDataException($"{keyFile} does not hold a key of 64 hex digits");
        }
        byte[] key = [.. Enumerable.Range(0, 32).Select(i => Convert.ToByte(hex.Substring(2 * i, 2), 16))];
        return new LauncherClient(network.Connect(address, Launcher.Port), key);
    }
}
