using System;
using System.IO;
using System.Linq;
using System.Security.Authentication;
using System.Security.Cryptography;

namespace Sample.Wire;

/// <summary>Frames under AES-256-CBC: the length in clear (4), then the data, filled up to whole cipher blocks.</summary>
internal sealed class SecureChannel : IDisposable
{
    public const int KeySize = 32;
    public const int MaxFrame = 256 * 1024;
    private const int Header = 4;

    private readonly Stream stream;
    private readonly ICryptoTransform encryptor;
    private readonly ICryptoTransform decryptor;
    private readonly byte[] outgoing = new byte[Header + MaxFrame];

    private SecureChannel(Stream stream, byte[] key, byte[] challenges, string self, string peer)
    {
        this.stream = stream;
        // Each direction is one CBC chain with a key of its own, so a frame needs no set-up.
        using var aes = Aes.Create();
        aes.Padding = PaddingMode.None;
        encryptor = aes.CreateEncryptor(Bytes.Mac(key, self + " key", challenges), Iv(self));
        decryptor = aes.CreateDecryptor(Bytes.Mac(key, peer + " key", challenges), Iv(peer));

        byte[] Iv(string side) => [.. Bytes.Mac(key, side + " iv", challenges).Take(16)];
    }

    /// <summary>The last frame's plain bytes, good until the next receive.</summary>
    public byte[] Incoming { get; } = new byte[MaxFrame];

    /// <summary>The pod's handshake: it challenges first, and proves itself only to a console that passed.</summary>
    public static SecureChannel Accept(Stream stream, byte[] key)
    {
        CheckKey(key);
        byte[] mine = Bytes.Random(16);
        stream.Write(mine, 0, mine.Length);
        byte[] challenges = [.. mine, .. stream.Take(16)];
        bool passed = Bytes.Same(stream.Take(32), Bytes.Mac(key, "console proof", challenges));
        // Zeros let the console tell a wrong key from a dead link.
        stream.Write(passed ? Bytes.Mac(key, "pod proof", challenges) : new byte[32], 0, 32);
        return passed
            ? new SecureChannel(stream, key, challenges, "pod", "console")
            : throw new AuthenticationException("the console has a different key or passphrase");
    }

    public static SecureChannel Connect(Stream stream, byte[] key)
    {
        CheckKey(key);
        byte[] mine = Bytes.Random(16);
        byte[] challenges = [.. stream.Take(16), .. mine];
        byte[] answer = [.. mine, .. Bytes.Mac(key, "console proof", challenges)];
        stream.Write(answer, 0, answer.Length);
        return Bytes.Same(stream.Take(32), Bytes.Mac(key, "pod proof", challenges))
            ? new SecureChannel(stream, key, challenges, "console", "pod")
            : throw new AuthenticationException("the pod has a different key or passphrase");
    }

    public void Send(byte[] data) => Send(new MemoryStream(data), data.Length);

    /// <summary>Sends the source's next bytes as one frame, encrypted where they land to save a copy.</summary>
    public void Send(Stream source, int count)
    {
        int padded = Padded(count);
        BitConverter.GetBytes(count).CopyTo(outgoing, 0);
        source.Fill(outgoing, Header, count);
        Array.Clear(outgoing, Header + count, padded - count);
        encryptor.TransformBlock(outgoing, Header, padded, outgoing, Header);
        stream.Write(outgoing, 0, Header + padded);
    }

    /// <summary>Reads a frame into <see cref="Incoming"/> and returns its length, or 0 if the other end closed.</summary>
    public int Receive()
    {
        if (!stream.TryFill(Incoming, 0, Header))
        {
            return 0;
        }
        int count = BitConverter.ToInt32(Incoming, 0);
        int padded = Padded(count);
        stream.Fill(Incoming, 0, padded);
        decryptor.TransformBlock(Incoming, 0, padded, Incoming, 0);
        return count;
    }

    public BinaryReader? ReceiveMessage() => Receive() is > 0 and int count ? new(new MemoryStream(Incoming, 0, count)) : null;

    public void Dispose()
    {
        encryptor.Dispose();
        decryptor.Dispose();
    }

    private static int Padded(int count) =>
        count is > 0 and <= MaxFrame ? (count + 15) & ~15 : throw new InvalidDataException($"a frame cannot hold {count} bytes");

    private static void CheckKey(byte[] key)
    {
        if (key.Length != KeySize)
        {
            throw new ArgumentException($"a session key has {KeySize} bytes, not {key.Length}");
        }
    }
}
