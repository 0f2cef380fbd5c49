using System;
using System.Diagnostics;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;

namespace Sample.Operator;

/// <summary>Connecting and waiting, always with a deadline.</summary>
internal sealed class Network(TimeSpan timeout)
{
    /// <summary>Keeps trying while the port is closed, as it is on a pod that is still starting.</summary>
    public NetworkStream Connect(IPAddress address, int port)
    {
        int limit = (int)timeout.TotalMilliseconds;
        NetworkStream? stream = null;
        WaitFor($"{address}:{port} to accept a connection", () =>
        {
            var socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true, ReceiveTimeout = limit, SendTimeout = limit };
            try
            {
                // Retries on loopback can end up connected to themselves, from the very port they ask for.
                if (Task.Run(() => socket.Connect(address, port)).Wait(limit) && !Equals(socket.LocalEndPoint, socket.RemoteEndPoint))
                {
                    stream = new NetworkStream(socket, ownsSocket: true);
                    return true;
                }
            }
            catch (AggregateException error) when (error.InnerException is SocketException)
            {
                // Not listening yet.
            }
            socket.Dispose();
            return false;
        });
        return stream!;
    }

    public void WaitFor(string what, Func<bool> done)
    {
        var clock = Stopwatch.StartNew();
        while (!done())
        {
            if (clock.Elapsed > timeout)
            {
                throw new TimeoutException($"timed out waiting for {what}");
            }
            Thread.Sleep(5);
        }
    }

    /// <summary>A thread of its own: blocking work would starve the pool.</summary>
    public static Task Start(Action work) => Task.Factory.StartNew(work, TaskCreationOptions.LongRunning);

    /// <summary>For a last order, after which a pod may hang up without a word.</summary>
    public static void AllowHangUp(Action work)
    {
        try
        {
            work();
        }
        catch (IOException error) when (!IsTimeout(error))
        {
            // The pod did as it was told.
        }
    }

    public static string Cause(Exception error) => IsTimeout(error) ? "timed out waiting for the pod to answer" : error.Message;

    // Mono reports a socket's timeout as WouldBlock.
    private static bool IsTimeout(Exception error) =>
        error.InnerException is SocketException { SocketErrorCode: SocketError.TimedOut or SocketError.WouldBlock };
}
