using System;
using System.IO;
using System.Linq;
using System.Net;
using System.Security.Cryptography;
using System.Text;
using System.Text.RegularExpressions;

namespace Sample.Wire;

/// <summary>An unprovisioned pod's call, such as "NEWPOD/1 mac=02005E100001 request=K7Q2". The MAC has 6 bytes.</summary>
public sealed record Beacon(byte[] Mac, string RequestId)
{
    public byte[] ToBytes() => Encoding.ASCII.GetBytes($"NEWPOD/1 mac={string.Concat(Mac.Select(b => $"{b:X2}"))} request={RequestId}\n");

    /// <summary>Null if the datagram is not a beacon.</summary>
    public static Beacon? Parse(byte[] datagram)
    {
        Match match = Regex.Match(Encoding.ASCII.GetString(datagram), @"\ANEWPOD/1 mac=([0-9A-F]{2}){6} request=([A-Za-z0-9]+)\n\z");
        return match.Success
            ? new Beacon([.. match.Groups[1].Captures.Cast<Capture>().Select(pair => Convert.ToByte(pair.Value, 16))], match.Groups[2].Value)
            : null;
    }
}

public sealed record PodConfig(string Name, IPAddress Address, IPAddress Mask, IPAddress Gateway, IPAddress Dns);

/// <summary>The bytes of provisioning, for both ends. <see cref="PodSetup"/> adds the pod's sockets.</summary>
public static class SecureConfig
{
    /// <summary>UDP, where the console listens for beacons.</summary>
    public const int BeaconPort = 53291;

    /// <summary>The pod's port: UDP for its beacon and its configuration, TCP for the session key.</summary>
    public const int ConfigPort = 53292;

    /// <summary>The console's answer to a beacon: HMAC (32), IV (16), the configuration under AES-256-CBC.</summary>
    public static byte[] Seal(PodConfig config, string requestId, string passphrase)
    {
        byte[] plain = Bytes.Build(writer =>
        {
            writer.Write(config.Name);
            foreach (IPAddress address in new[] { config.Address, config.Mask, config.Gateway, config.Dns })
            {
                writer.Write(address.ToString());
            }
        });
        using var aes = Aes.Create();
        aes.Key = Derive(requestId, passphrase, "config key");
        using ICryptoTransform encryptor = aes.CreateEncryptor();
        byte[] body = [.. aes.IV, .. encryptor.TransformFinalBlock(plain, 0, plain.Length)];
        return [.. Tag(body, requestId, passphrase), .. body];
    }

    /// <summary>Null if the datagram is damaged, or was sealed for another request ID or passphrase.</summary>
    public static PodConfig? Open(byte[] datagram, string requestId, string passphrase)
    {
        byte[] body = [.. datagram.Skip(32)];
        if (!Bytes.Same([.. datagram.Take(32)], Tag(body, requestId, passphrase)))
        {
            return null;
        }
        using var aes = Aes.Create();
        using ICryptoTransform decryptor = aes.CreateDecryptor(Derive(requestId, passphrase, "config key"), [.. body.Take(16)]);
        using BinaryReader reader = Bytes.Reader(decryptor.TransformFinalBlock(body, 16, body.Length - 16));
        return new PodConfig(reader.ReadString(), Address(), Address(), Address(), Address());

        IPAddress Address() => IPAddress.Parse(reader.ReadString());
    }

    /// <summary>The console's end: makes a session key, and returns it once the pod has confirmed it.</summary>
    public static byte[] DeliverKey(Stream stream, string requestId, string passphrase)
    {
        using var channel = SecureChannel.Connect(stream, Derive(requestId, passphrase, "exchange"));
        byte[] key = Bytes.Random(SecureChannel.KeySize);
        channel.Send(key);
        BinaryReader answer = channel.ReceiveMessage() ?? throw Bytes.Closed();
        return Bytes.Same(answer.ReadBytes(32), Confirmation(key)) ? key : throw new InvalidDataException("the pod confirmed a different key");
    }

    /// <summary>The pod's end. It confirms the key once <paramref name="store"/> has returned.</summary>
    public static void ReceiveKey(Stream stream, string requestId, string passphrase, Action<byte[]> store)
    {
        using var channel = SecureChannel.Accept(stream, Derive(requestId, passphrase, "exchange"));
        byte[] key = (channel.ReceiveMessage() ?? throw Bytes.Closed()).BaseStream.Take(SecureChannel.KeySize);
        store(key);
        channel.Send(Confirmation(key));
    }

    private static byte[] Confirmation(byte[] key) => Bytes.Mac(key, "stored", []);

    private static byte[] Tag(byte[] body, string requestId, string passphrase) =>
        Bytes.Mac(Derive(requestId, passphrase, "config tag"), "tag", body);

    // Extract, then expand, in the manner of HKDF. The request ID is the salt.
    private static byte[] Derive(string requestId, string passphrase, string purpose) =>
        Bytes.Mac(Bytes.Mac(Encoding.UTF8.GetBytes(requestId), "extract", Encoding.UTF8.GetBytes(passphrase)), purpose, []);
}
