using System;
using System.Net.Sockets;
using System.Threading;

namespace Vpod;

/// <summary>Makes an adapter's calls of Provision, and has pods take turns if its library can serve only one.</summary>
internal sealed class ProvisioningCalls
{
    private readonly object gate = new();
    private int callsRunning;

    /// <summary>This counts the calls that had the library's ports and have ended.</summary>
    private long callsEnded;

    public void Serve(Session session, Func<ProvisioningPod, CancellationToken, ProvisioningResult> provision)
    {
        CancellationToken cancel = session.ListenForCancel();
        using CancellationTokenRegistration wake = cancel.Register(() => Change(0, 0));
        var pod = new ProvisioningPod(session);
        bool hasWarned = false;
        while (!cancel.IsCancellationRequested)
        {
            long endedBefore = Change(running: 1, ended: 0);
            ProvisioningResult result;
            try
            {
                result = provision(pod, cancel);
            }
            catch (Exception error)
            {
                bool isPortTaken = IsPortTaken(error);
                Change(running: -1, ended: isPortTaken ? 0 : 1);
                // A library may throw anything when its sockets are closed under it.
                if (cancel.IsCancellationRequested)
                {
                    return;
                }
                if (!isPortTaken || !WaitForTurn(endedBefore, () => Warn(session, ref hasWarned), cancel))
                {
                    throw;
                }
                continue;
            }
            Change(running: -1, ended: 1);
            if (result is not null || !cancel.IsCancellationRequested)
            {
                Deliver(pod, result ?? throw new InvalidOperationException("Provision returned null"), cancel);
            }
            return;
        }
    }

    /// <summary>A result that comes too late is delivered too, so that the server hides its key and warns of it.</summary>
    private static void Deliver(ProvisioningPod pod, ProvisioningResult result, CancellationToken cancel)
    {
        try
        {
            pod.Assign(result.Network);
            pod.StoreKey(result.Key);
        }
        catch (VpodException) when (cancel.IsCancellationRequested)
        {
            // The pod's warning has the cause.
        }
    }

    private static bool IsPortTaken(Exception error) =>
        error.GetBaseException() is SocketException { SocketErrorCode: SocketError.AddressAlreadyInUse or SocketError.AccessDenied };

    private static void Warn(Session session, ref bool hasWarned)
    {
        const string Text = "a provisioning port is taken while another pod is being provisioned. If the library binds every address, it can "
            + "serve only one pod at a time, and this pod waits its turn; have it bind the pod's own address to serve all at once";
        if (!hasWarned)
        {
            session.Request(new() { Note = new() { Text = Text, Warning = true } });
        }
        hasWarned = true;
    }

    /// <summary>Returns the new count of ended calls.</summary>
    private long Change(int running, int ended)
    {
        lock (gate)
        {
            callsRunning += running;
            callsEnded += ended;
            Monitor.PulseAll(gate);
            return callsEnded;
        }
    }

    /// <summary>Returns false if no other call can have the port, so that another program must have it.</summary>
    private bool WaitForTurn(long endedBefore, Action onWait, CancellationToken cancel)
    {
        bool MustWait() => callsRunning > 0 && callsEnded == endedBefore && !cancel.IsCancellationRequested;
        lock (gate)
        {
            if (!MustWait())
            {
                return callsEnded != endedBefore || cancel.IsCancellationRequested;
            }
        }
        onWait();
        lock (gate)
        {
            while (MustWait())
            {
                Monitor.Wait(gate);
            }
            return callsEnded != endedBefore || cancel.IsCancellationRequested;
        }
    }
}
