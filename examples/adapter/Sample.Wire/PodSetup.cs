using System;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Threading;

namespace Sample.Wire;

/// <summary>The pod's end of provisioning, as one blocking call that owns its sockets.</summary>
public static class PodSetup
{
    private const int BeaconMicroseconds = 1_000_000;
    private const int ExchangeMilliseconds = 10_000;

    /// <summary>Sends beacons from <paramref name="address"/> until a console has delivered a configuration and a key.</summary>
    public static (PodConfig Config, byte[] Key) WaitForConsole(IPAddress address, Beacon beacon, string passphrase, CancellationToken cancel)
    {
        var own = new IPEndPoint(address, SecureConfig.ConfigPort);
        using var udp = new Socket(AddressFamily.InterNetwork, SocketType.Dgram, ProtocolType.Udp) { EnableBroadcast = true };
        using var listener = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        udp.Bind(own);
        listener.Bind(own);
        // Closing the sockets is what ends a blocking wait on them.
        using CancellationTokenRegistration closeUdp = cancel.Register(udp.Close);
        using CancellationTokenRegistration closeListener = cancel.Register(listener.Close);

        PodConfig config = ReceiveConfig(udp, address, beacon, passphrase);
        // A console with a wrong passphrase must not be left waiting in the queue.
        listener.Listen(1);
        using var stream = new NetworkStream(listener.Accept(), ownsSocket: true) { ReadTimeout = ExchangeMilliseconds };
        using CancellationTokenRegistration closeStream = cancel.Register(stream.Close);
        byte[]? key = null;
        SecureConfig.ReceiveKey(stream, beacon.RequestId, passphrase, received => key = received);
        return (config, key ?? throw new InvalidDataException("the console sent no key"));
    }

    private static PodConfig ReceiveConfig(Socket udp, IPAddress address, Beacon beacon, string passphrase)
    {
        // Loopback's own broadcast address keeps a pod on loopback off the real network.
        var console = new IPEndPoint(IPAddress.IsLoopback(address) ? IPAddress.Parse("127.255.255.255") : IPAddress.Broadcast, SecureConfig.BeaconPort);
        byte[] buffer = new byte[2048];
        while (true)
        {
            udp.SendTo(beacon.ToBytes(), console);
            while (udp.Poll(BeaconMicroseconds, SelectMode.SelectRead))
            {
                try
                {
                    byte[] datagram = new byte[udp.Receive(buffer)];
                    Array.Copy(buffer, datagram, datagram.Length);
                    // This wire cannot tell a wrong passphrase from a reply to another pod, so both are passed over.
                    if (SecureConfig.Open(datagram, beacon.RequestId, passphrase) is { } config)
                    {
                        return config;
                    }
                }
                catch (SocketException error) when (error.SocketErrorCode == SocketError.ConnectionReset)
                {
                    // Windows reports here that nobody has heard a beacon.
                }
            }
        }
    }
}
