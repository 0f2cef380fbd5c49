using System;
using System.Diagnostics.CodeAnalysis;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Security.Authentication;
using System.Threading;
using System.Threading.Tasks;
using Sample.Wire;

namespace WinFormsConsole;

/// <summary>A connection to one port of a pod. Its exchanges take turns, off the window's thread.</summary>
[SuppressMessage("Design", "CA1001", Justification = "A link lasts as long as the process.")]
internal sealed class Link<TClient>(IPEndPoint port, Func<Stream, TClient> makeClient) where TClient : class
{
    private const int TimeoutMilliseconds = 1000;

    private Task lastExchange = Task.CompletedTask;
    private Socket? socket;
    private TClient? client;

    public bool IsBusy => !lastExchange.IsCompleted;

    /// <summary>Returns the exchange's answer, or null if it failed. Only the window's thread may call this.</summary>
    public Task<TAnswer?> Ask<TAnswer>(Func<TClient, TAnswer> exchange, bool mayConnect) where TAnswer : class
    {
        // Each exchange has a thread of its own, since silent pods would use up the pool's.
        Task<TAnswer?> answer = lastExchange.ContinueWith(
            _ => Attempt(exchange, mayConnect), CancellationToken.None, TaskContinuationOptions.LongRunning, TaskScheduler.Default);
        lastExchange = answer;
        return answer;
    }

    private TAnswer? Attempt<TAnswer>(Func<TClient, TAnswer> exchange, bool mayConnect) where TAnswer : class
    {
        if (client == null && !mayConnect)
        {
            return null;
        }
        try
        {
            client ??= Connect();
            return exchange(client);
        }
        catch (LauncherException)
        {
            // The pod refused the call, and the connection is still good.
            return null;
        }
        catch (Exception error) when (error is IOException or SocketException or InvalidDataException or AuthenticationException or FormatException)
        {
            // A late answer would pass for the next one, so the connection must go.
            (client as IDisposable)?.Dispose();
            client = null;
            socket?.Dispose();
            return null;
        }
    }

    private TClient Connect()
    {
        socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp)
        {
            NoDelay = true,
            ReceiveTimeout = TimeoutMilliseconds,
            SendTimeout = TimeoutMilliseconds,
        };
        IAsyncResult connecting = socket.BeginConnect(port, null, null);
        if (!connecting.AsyncWaitHandle.WaitOne(TimeoutMilliseconds))
        {
            throw new IOException($"{port} did not accept in time");
        }
        socket.EndConnect(connecting);
        return makeClient(new NetworkStream(socket));
    }
}
