using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Text;
using System.Threading;

namespace Vpod.Tests;

/// <summary>The commands, consoles and adapters that tests start, so that they need no shell.</summary>
internal static class Helpers
{
    public const int ProvisioningPort = 53292;

    public static void Run(string[] words)
    {
        switch (words[0])
        {
            case "print":
                Console.WriteLine(string.Join(" ", words.Skip(1).Select(it => Environment.GetEnvironmentVariable(it) ?? it)));
                break;
            case "fail":
                Console.Error.WriteLine("no site file");
                Environment.Exit(4);
                break;
            case "fail-at-length":
                Console.Error.WriteLine(string.Join("\n", Enumerable.Range(1, 50)));
                Environment.Exit(4);
                break;
            case "hold-port":
                var listener = new TcpListener(IPAddress.Loopback, 0);
                listener.Start();
                Console.WriteLine(((IPEndPoint)listener.LocalEndpoint).Port);
                Thread.Sleep(TimeSpan.FromMinutes(10));
                listener.Stop();
                break;
            case "start-child":
                string[] child = Program.Self("--helper", "hold-port");
                Process.Start(new ProcessStartInfo(child[0], $"\"{string.Join("\" \"", child.Skip(1))}\"") { UseShellExecute = false })!.WaitForExit();
                break;
            case "noisy-adapter":
                Console.Error.WriteLine("the wire DLL is missing");
                new StreamAdapter().Run();
                break;
            case "stream-adapter":
                new StreamAdapter().Run();
                break;
            case "socket-adapter":
                new SocketAdapter(pod => new(pod.Address, ProvisioningPort)).Run();
                break;
            case "one-port-adapter":
                // Every pod's call binds the same port, as that of a library which binds every address would.
                new SocketAdapter(pod => new(IPAddress.Parse(pod.Address.ToString().Remove(pod.Address.ToString().LastIndexOf('.')) + ".200"), ProvisioningPort)).Run();
                break;
            case "failing-adapter":
                new SocketAdapter(_ => throw new InvalidOperationException("no licence")).Run();
                break;
            default:
                throw new ArgumentException($"there is no helper {words[0]}");
        }
    }

    /// <summary>On this wire the pod sends its request ID, and the console the bare key.</summary>
    private static byte[] Exchange(Stream console, ProvisioningPod pod)
    {
        byte[] id = Encoding.ASCII.GetBytes(pod.RequestId + "\n");
        console.Write(id, 0, id.Length);
        return new BinaryReader(console).ReadBytes(32);
    }

    private sealed class StreamAdapter : Adapter
    {
        protected override byte[] MakeBeacon(ProvisioningPod pod) => Encoding.ASCII.GetBytes(pod.RequestId);

        protected override void ReadDatagram(byte[] datagram, ProvisioningPod pod) => pod.Assign(new() { Name = Encoding.ASCII.GetString(datagram) });

        protected override void ServeProvisioning(Stream console, ProvisioningPod pod) => pod.StoreKey(Exchange(console, pod));
    }

    private sealed class SocketAdapter(Func<ProvisioningPod, IPEndPoint> portOf) : Adapter
    {
        protected override ProvisioningResult Provision(ProvisioningPod pod, CancellationToken cancel)
        {
            using var listener = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
            listener.Bind(portOf(pod));
            listener.Listen(1);
            using CancellationTokenRegistration close = cancel.Register(listener.Close);
            using var console = new NetworkStream(listener.Accept(), ownsSocket: true);
            return new(new() { Name = $"bay {pod.Number}" }, Exchange(console, pod));
        }
    }
}
