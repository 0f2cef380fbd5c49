using System;
using System.IO;

namespace Sample.Wire;

/// <summary>A package's blocks as one forward-only stream. An upload cut short throws; it never looks like the end.</summary>
internal sealed class PackageStream(SecureChannel channel, long length) : Stream
{
    private long received;
    private int start;
    private int end;

    public override bool CanRead => true;
    public override bool CanSeek => false;
    public override bool CanWrite => false;
    public override long Length { get; } = length >= 0 ? length : throw new InvalidDataException("a package's length is negative");
    public override long Position { get => received - (end - start); set => throw new NotSupportedException(); }

    public override int Read(byte[] buffer, int offset, int count)
    {
        if (start == end && received < Length)
        {
            NextBlock();
        }
        count = Math.Min(count, end - start);
        Buffer.BlockCopy(channel.Incoming, start, buffer, offset, count);
        start += count;
        return count;
    }

    public void SkipRest()
    {
        while (received < Length)
        {
            NextBlock();
        }
        start = end;
    }

    public override void Flush() { }
    public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();
    public override void SetLength(long value) => throw new NotSupportedException();
    public override void Write(byte[] buffer, int offset, int count) => throw new NotSupportedException();

    private void NextBlock()
    {
        int count = channel.Receive();
        if (count == 0)
        {
            throw Bytes.Closed();
        }
        if (count > Length - received)
        {
            throw new InvalidDataException("the package is longer than announced");
        }
        (start, end) = (0, count);
        received += count;
    }
}
