using System;
using System.IO;
using System.Linq;
using System.Security.Cryptography;
using System.Text;

namespace Sample.Wire;

/// <summary>What the three links share. Numbers are little-endian; text is counted UTF-8.</summary>
internal static class Bytes
{
    public static byte[] Build(Action<BinaryWriter> write)
    {
        using var buffer = new MemoryStream();
        using var writer = new BinaryWriter(buffer);
        write(writer);
        return buffer.ToArray();
    }

    public static BinaryReader Reader(byte[] data) => new(new MemoryStream(data));

    public static Guid ReadGuid(this BinaryReader reader) => new(reader.BaseStream.Take(16));

    public static void Write(this BinaryWriter writer, Guid id) => writer.Write(id.ToByteArray());

    public static byte[] Take(this Stream stream, int count)
    {
        var data = new byte[count];
        stream.Fill(data, 0, count);
        return data;
    }

    public static void Fill(this Stream stream, byte[] buffer, int offset, int count)
    {
        if (!stream.TryFill(buffer, offset, count))
        {
            throw Closed();
        }
    }

    /// <summary>False if the stream ends before the first byte; a later end throws.</summary>
    public static bool TryFill(this Stream stream, byte[] buffer, int offset, int count)
    {
        for (int done = 0, read; done < count; done += read)
        {
            read = stream.Read(buffer, offset + done, count - done);
            if (read == 0)
            {
                return done == 0 ? false : throw Closed();
            }
        }
        return true;
    }

    public static EndOfStreamException Closed() => new("the other end closed the connection");

    public static byte[] Random(int count)
    {
        var data = new byte[count];
        using var random = RandomNumberGenerator.Create();
        random.GetBytes(data);
        return data;
    }

    /// <summary>HMAC-SHA256. The label keeps a result made for one purpose from serving another.</summary>
    public static byte[] Mac(byte[] key, string label, byte[] data)
    {
        using var hmac = new HMACSHA256(key);
        return hmac.ComputeHash([.. Encoding.ASCII.GetBytes(label), 0, .. data]);
    }

    // Looks at every byte, so that the time taken does not tell where a proof went wrong.
    public static bool Same(byte[] a, byte[] b) => a.Length == b.Length && a.Zip(b, (x, y) => x ^ y).Sum() == 0;
}
