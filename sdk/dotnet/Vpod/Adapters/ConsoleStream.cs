using System;
using System.IO;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>The console's bytes. The stream waits for them through its session, and tells the session how many the adapter has read.</summary>
internal sealed class ConsoleStream(Channel channel, Func<ulong, int, bool> awaitInput) : Stream
{
    private readonly NetworkStream inner = new(channel.Socket);
    private readonly object writeLock = new();
    private ulong bytesRead;

    /// <summary>The console or the pod has ended the connection.</summary>
    public bool HasEnded { get; private set; }

    public override bool CanRead => true;

    public override bool CanWrite => true;

    public override bool CanSeek => false;

    public override bool CanTimeout => true;

    public override int ReadTimeout { get => inner.ReadTimeout; set => inner.ReadTimeout = value; }

    public override int WriteTimeout { get => inner.WriteTimeout; set => inner.WriteTimeout = value; }

    public override long Length => throw new NotSupportedException();

    public override long Position { get => throw new NotSupportedException(); set => throw new NotSupportedException(); }

    public override int Read(byte[] buffer, int offset, int count)
    {
        if (count == 0)
        {
            return 0;
        }
        if (!awaitInput(bytesRead, ReadTimeout))
        {
            throw new IOException("The console sent nothing in time.", new SocketException((int)SocketError.TimedOut));
        }
        HasEnded = true;
        int read = inner.Read(buffer, offset, count);
        HasEnded = read == 0;
        bytesRead += (ulong)read;
        return read;
    }

    /// <summary>The bytes of one call are never mixed with those of another thread.</summary>
    public override void Write(byte[] buffer, int offset, int count)
    {
        lock (writeLock)
        {
            try
            {
                inner.Write(buffer, offset, count);
            }
            catch (IOException)
            {
                HasEnded = true;
                throw;
            }
        }
    }

    // Stream's own versions of these would wait for a read that is under way.
    public override Task WriteAsync(byte[] buffer, int offset, int count, CancellationToken cancellationToken)
    {
        Write(buffer, offset, count);
        return Task.CompletedTask;
    }

    public override IAsyncResult BeginWrite(byte[] buffer, int offset, int count, AsyncCallback? callback, object? state)
    {
        Write(buffer, offset, count);
        var written = new TaskCompletionSource<bool>(state);
        written.SetResult(true);
        written.Task.ContinueWith(task => callback?.Invoke(task), TaskScheduler.Default);
        return written.Task;
    }

    public override void EndWrite(IAsyncResult asyncResult)
    {
    }

    public override void Flush()
    {
    }

    public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();

    public override void SetLength(long value) => throw new NotSupportedException();

    protected override void Dispose(bool disposing)
    {
        if (disposing)
        {
            channel.EndOutput();
            inner.Dispose();
        }
        base.Dispose(disposing);
    }
}
