using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Net.Sockets;
using System.Threading;
using Vpod.Contract;

namespace Vpod;

/// <summary>
/// A console's connection, a beacon, a datagram or all of a pod's provisioning. The server's messages are read by the thread that waits for a
/// result or for the console, since handing them from thread to thread would slow each query.
/// </summary>
internal sealed class Session : IDisposable
{
    private const int CloseTimeoutMilliseconds = 5000;

    private readonly Channel messages;
    private readonly Channel? bytes;
    private readonly ConsoleStream? console;
    /// <summary>Its holder reads the messages, and owns the fields below.</summary>
    private readonly object turn = new();
    private readonly CancellationTokenSource cancellation = new();
    private Action? onEggAck;
    private ulong handled;
    private ulong? syncDue;
    private TimeSpan? socketDelay;

    public Session(Endpoint endpoint, Open open)
    {
        messages = new Channel(endpoint, new() { Ticket = open.MessageTicket });
        if (open.ByteTicket.Length > 0)
        {
            bytes = new Channel(endpoint, new() { Ticket = open.ByteTicket });
            console = new ConsoleStream(bytes, AwaitConsole);
        }
        if (messages.Read()?.Start is not { } start)
        {
            Dispose();
            throw Ended();
        }
        Start = start;
    }

    public Start Start { get; }

    public Stream Console => console ?? throw NoConnection();

    public Socket TakeSocket(TimeSpan delay)
    {
        Socket socket = bytes?.Socket ?? throw NoConnection();
        socketDelay = delay;
        InBackground(ReadUnaskedUntilEnd);
        return socket;
    }

    /// <summary>The token is cancelled when the server says so, or has gone.</summary>
    public CancellationToken ListenForCancel()
    {
        InBackground(() =>
        {
            UnlessEnded(ReadUnaskedUntilEnd);
            Cancel();
        });
        return cancellation.Token;
    }

    /// <summary>Sends a request, and waits for its result. A refusal is thrown.</summary>
    public Result Request(FromAdapter request, ArraySegment<byte> raw = default, Action? eggAck = null)
    {
        Result? result = null;
        int acks = 0;
        lock (turn)
        {
            messages.Write(request, raw);
            while (result is null)
            {
                ToAdapter line = messages.Read() ?? throw Ended();
                (result, syncDue) = (line.Result, line.Sync ?? syncDue);
                acks += line.EggAck is null ? 0 : 1;
                CancelIfAsked(line);
            }
            eggAck = onEggAck = (result.Accepted ? eggAck : null) ?? onEggAck;
            HandleBuffered();
        }
        for (; acks > 0; acks--)
        {
            eggAck?.Invoke();
        }
        return result.Error.Length == 0 ? result : throw new VpodException(result.Error);
    }

    /// <summary>Runs the user's code, and logs what it throws.</summary>
    public void Guard(Action work)
    {
        try
        {
            work();
        }
        catch (Exception error)
        {
            string text = $"{error.GetType().Name}: {error.Message}";
            bool mayBeGone = messages.HasEnded || console?.HasEnded == true || socketDelay is not null;
            // .NET reports a missing DLL as an IOException too.
            bool isMissingFile = error is FileNotFoundException or FileLoadException;
            if (mayBeGone && !isMissingFile && error is IOException or SocketException or ObjectDisposedException)
            {
                // Many libraries throw at a connection's normal end.
                UnlessEnded(() => Request(new() { Note = new() { Text = text } }));
                return;
            }
            System.Console.Error.WriteLine($"pod {Start.Pod}: {error}");
            // They also throw on bytes that make no sense, and Verify must not pass over those.
            UnlessEnded(() => Request(Start.Kind is StartKind.Munga or StartKind.Launcher
                ? new() { Unexpected = new() { Cause = $"the adapter threw {text}" } }
                : new() { Note = new() { Text = text, Warning = true } }));
        }
    }

    /// <summary>Waits for the server's close, so that it has had all our bytes.</summary>
    public void Dispose()
    {
        bytes?.EndOutput();
        messages.EndOutput();
        lock (turn)
        {
            messages.Socket.ReceiveTimeout = CloseTimeoutMilliseconds;
            while (messages.Read() is not null)
            {
            }
        }
        bytes?.Dispose();
        messages.Dispose();
    }

    private static IOException Ended() => new("The pod has ended this connection.");

    private static InvalidOperationException NoConnection() => new("This method of the adapter has no connection.");

    private static void InBackground(Action work) => new Thread(() => UnlessEnded(work)) { IsBackground = true }.Start();

    /// <summary>For work that is of no use once the pod has ended the session, and has logged why.</summary>
    private static void UnlessEnded(Action work)
    {
        try
        {
            work();
        }
        catch (Exception error) when (error is IOException or SocketException or ObjectDisposedException)
        {
        }
    }

    /// <summary>The user's code reads on, so it is done with the bytes that it has read. Returns false on a timeout.</summary>
    private bool AwaitConsole(ulong bytesRead, int timeoutMilliseconds)
    {
        lock (turn)
        {
            handled = bytesRead;
            HandleBuffered();
        }
        var waited = Stopwatch.StartNew();
        while (!messages.HasEnded)
        {
            long left = timeoutMilliseconds <= 0 ? -1 : 1000 * Math.Max(0, timeoutMilliseconds - waited.ElapsedMilliseconds);
            List<Socket> readable = [bytes!.Socket, messages.Socket];
            Socket.Select(readable, null, null, (int)Math.Min(left, int.MaxValue));
            if (readable.Contains(messages.Socket))
            {
                ReadUnasked();
            }
            if (readable.Contains(bytes.Socket) || left == 0)
            {
                return readable.Contains(bytes.Socket);
            }
        }
        return true;
    }

    private void ReadUnaskedUntilEnd()
    {
        while (!messages.HasEnded)
        {
            ReadUnasked();
            messages.Socket.Poll(-1, SelectMode.SelectRead);
        }
    }

    private void CancelIfAsked(ToAdapter? line)
    {
        if (line?.Cancel is not null)
        {
            // The token's callbacks are the user's code, and must not run while this thread reads the messages.
            InBackground(Cancel);
        }
    }

    private void Cancel()
    {
        try
        {
            cancellation.Cancel();
        }
        catch (AggregateException error)
        {
            System.Console.Error.WriteLine($"pod {Start.Pod}: {error.InnerException}");
        }
    }

    private void ReadUnasked()
    {
        lock (turn)
        {
            // Another thread's request may have taken what made the socket readable.
            if (messages.Socket.Poll(0, SelectMode.SelectRead))
            {
                Handle(messages.Read());
            }
            HandleBuffered();
        }
    }

    private void HandleBuffered()
    {
        while (messages.HasBufferedLine)
        {
            Handle(messages.Read());
        }
        if (syncDue is not { } count)
        {
            return;
        }
        if (count <= handled)
        {
            syncDue = null;
            UnlessEnded(() => messages.Write(new() { Synced = count }));
        }
        else if (socketDelay is { } delay)
        {
            syncDue = null;
            InBackground(() => AnswerSyncLater(count, delay));
        }
    }

    private void Handle(ToAdapter? line)
    {
        syncDue = line?.Sync ?? syncDue;
        CancelIfAsked(line);
        if (line?.EggAck is not null && onEggAck is { } late)
        {
            // Not on this thread, which is in the middle of the user's read.
            ThreadPool.QueueUserWorkItem(_ => Guard(late));
        }
    }

    /// <summary>Reads on a bare socket cannot be seen, only that it is empty.</summary>
    private void AnswerSyncLater(ulong count, TimeSpan delay)
    {
        while (bytes!.Socket.Available > 0)
        {
            Thread.Sleep(1);
        }
        Thread.Sleep(delay);
        lock (turn)
        {
            messages.Write(new() { Synced = count });
        }
    }
}
