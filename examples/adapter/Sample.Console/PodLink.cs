using System;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using Sample.Wire;

namespace Sample.Operator;

/// <summary>One pod of a console that stays open. It has a bug, for vpodctl explore to find.</summary>
internal sealed class PodLink(IPAddress address)
{
    private const int PollMilliseconds = 100;
    private const int ReconnectMilliseconds = 200;
    private const int ReplyMilliseconds = 1000;
    private const int MaxFailures = 5;

    private readonly object gate = new();
    private (TcpClient Socket, MungaClient Munga)? link;
    private volatile StateResponse? lastAnswer;
    private volatile bool mustAbort;

    public IPAddress Address => address;

    /// <summary>This is null while the pod does not answer.</summary>
    public StateResponse? LastAnswer => lastAnswer;

    public bool IsInMission => LastAnswer?.State is { } state && state is not (PodState.WaitingForEgg or PodState.EndingMission or PodState.AbortingMission);

    /// <summary>While this is set, Abort is sent until it has worked, also to a pod that comes back later.</summary>
    public bool MustAbort { get => mustAbort; set => mustAbort = value; }

    /// <summary>Polls the pod, and connects again whenever the connection is lost.</summary>
    public void Watch(bool isFixed)
    {
        // The bug: a pod that is away for a second is lost for good. The fix is to keep trying.
        for (int failures = 0; isFixed || failures < MaxFailures; failures++)
        {
            Connect();
            while (Poll(MustAbort && IsInMission ? munga => munga.Send(MissionAction.Abort) : null))
            {
                failures = 0;
                Thread.Sleep(PollMilliseconds);
            }
            Thread.Sleep(ReconnectMilliseconds);
        }
        Console.WriteLine($"{address}: giving up");
    }

    /// <summary>Sends the command, if there is one, and asks for the state. Returns whether the pod has answered.</summary>
    public bool Poll(Action<MungaClient>? command)
    {
        lock (gate)
        {
            if (link is not { } open)
            {
                return false;
            }
            try
            {
                command?.Invoke(open.Munga);
                lastAnswer = open.Munga.QueryState();
                return true;
            }
            catch (Exception error) when (error is IOException or InvalidDataException)
            {
                // A late answer would pass for the next one, so the connection must go.
                open.Socket.Close();
                link = null;
                lastAnswer = null;
                Console.WriteLine($"{address}: {Network.Cause(error)}");
                return false;
            }
        }
    }

    private void Connect()
    {
        var socket = new TcpClient(AddressFamily.InterNetwork) { NoDelay = true, ReceiveTimeout = ReplyMilliseconds, SendTimeout = ReplyMilliseconds };
        try
        {
            socket.Connect(address, Munga.Port);
            var munga = new MungaClient(socket.GetStream());
            lock (gate)
            {
                link = (socket, munga);
            }
        }
        catch (Exception error) when (error is SocketException or IOException or InvalidDataException)
        {
            socket.Close();
        }
    }
}
