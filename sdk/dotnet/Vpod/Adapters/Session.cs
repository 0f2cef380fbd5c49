using System;
using System.Collections.Concurrent;
using System.IO;
using System.Net.Sockets;
using System.Threading;
using Vpod.Contract;

namespace Vpod;

/// <summary>A console's connection, a beacon or a datagram: its sockets, and the thread that reads its messages.</summary>
internal sealed class Session : IDisposable
{
    private static readonly TimeSpan CloseTimeout = TimeSpan.FromSeconds(5);

    private readonly Channel messages;
    private readonly Channel? bytes;
    private readonly ConsoleStream? console;
    private readonly Thread reader;
    private readonly BlockingCollection<ToAdapter> answers = [];
    private readonly object requestLock = new();
    private readonly object stateLock = new();
    private bool isRequesting;
    private Action? offeredEggAck;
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
            console = new ConsoleStream(bytes, MarkHandled);
        }
        if (messages.Read()?.Start is not { } start)
        {
            CloseSockets();
            throw Ended();
        }
        Start = start;
        reader = new Thread(ReadMessages) { IsBackground = true };
        reader.Start();
    }

    public Start Start { get; }

    public Stream Console => console ?? throw NoConnection();

    public Socket TakeSocket(TimeSpan delay)
    {
        Socket socket = bytes?.Socket ?? throw NoConnection();
        lock (stateLock)
        {
            socketDelay = delay;
            AnswerSync();
        }
        return socket;
    }

    /// <summary>Sends a request, and waits for its result. A refusal is thrown.</summary>
    public Result Request(FromAdapter request, ArraySegment<byte> raw = default, Action? eggAck = null)
    {
        Result? result = null;
        int acks = 0;
        lock (requestLock)
        {
            lock (stateLock)
            {
                (isRequesting, offeredEggAck) = (true, eggAck);
            }
            messages.Write(request, raw);
            while (result is null)
            {
                result = (answers.TryTake(out ToAdapter? line, Timeout.Infinite) ? line : throw Ended()).Result;
                acks += result is null ? 1 : 0;
            }
        }
        for (; acks > 0; acks--)
        {
            onEggAck?.Invoke();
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
            bool mayBeGone = answers.IsAddingCompleted || console?.HasEnded == true || socketDelay is not null;
            if (mayBeGone && error is IOException or SocketException or ObjectDisposedException)
            {
                // Many libraries throw at a connection's normal end.
                Report(new() { Note = new() { Text = text } });
                return;
            }
            System.Console.Error.WriteLine($"pod {Start.Pod}: {error}");
            // They also throw on bytes that make no sense, and Verify must not pass over those.
            Report(Start.Kind is StartKind.Munga or StartKind.Launcher
                ? new() { Unexpected = new() { Cause = $"the adapter threw {text}" } }
                : new() { Note = new() { Text = text, Warning = true } });
        }
    }

    public void Dispose()
    {
        bytes?.EndOutput();
        messages.EndOutput();
        reader.Join(CloseTimeout);
        CloseSockets();
    }

    private static IOException Ended() => new("The pod has ended this connection.");

    private static InvalidOperationException NoConnection() => new("A beacon or a datagram has no connection.");

    private void Report(FromAdapter report)
    {
        try
        {
            Request(report);
        }
        catch (Exception error) when (error is IOException or ObjectDisposedException)
        {
            // The pod has ended the session, and has logged why.
        }
    }

    private void CloseSockets()
    {
        bytes?.Dispose();
        messages.Dispose();
    }

    private void ReadMessages()
    {
        while (messages.Read() is { } line)
        {
            lock (stateLock)
            {
                if (line.Sync is { } count)
                {
                    syncDue = count;
                    AnswerSync();
                }
                else if (line.Result is not null || (line.EggAck is not null && isRequesting))
                {
                    isRequesting = line.Result is null;
                    onEggAck = (line.Result?.Accepted == true ? offeredEggAck : null) ?? onEggAck;
                    answers.Add(line);
                }
                else if (line.EggAck is not null && onEggAck is { } late)
                {
                    // Not on this thread, which the user's code may need for a request.
                    ThreadPool.QueueUserWorkItem(_ => Guard(late));
                }
            }
        }
        answers.CompleteAdding();
    }

    /// <summary>The user's code reads on, so it is done with all that it has read before.</summary>
    private void MarkHandled(ulong count)
    {
        lock (stateLock)
        {
            handled = count;
            AnswerSync();
        }
    }

    private void AnswerSync()
    {
        if (syncDue is not { } count)
        {
            return;
        }
        if (count <= handled)
        {
            syncDue = null;
            ConfirmSync(count);
        }
        else if (socketDelay is { } delay)
        {
            syncDue = null;
            new Thread(() => Guard(() => AnswerSyncLater(count, delay))) { IsBackground = true }.Start();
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
        lock (requestLock)
        {
            ConfirmSync(count);
        }
    }

    private void ConfirmSync(ulong count)
    {
        try
        {
            messages.Write(new() { Synced = count });
        }
        catch (Exception error) when (error is IOException or ObjectDisposedException)
        {
            // The reader meets the end.
        }
    }
}
