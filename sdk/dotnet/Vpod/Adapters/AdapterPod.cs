using System;
using System.Net;
using System.Net.Sockets;
using Vpod.V1;

namespace Vpod;

/// <summary>
/// A pod, as an adapter sees it on any link. Any thread may call its methods. They throw
/// <see cref="VpodException"/> if the pod refuses, and <see cref="System.IO.IOException"/> once it has ended the connection.
/// </summary>
public abstract class AdapterPod
{
    private protected AdapterPod(Session session) => Session = session;

    /// <summary>The pod's number.</summary>
    public int Number => (int)Session.Start.Pod;

    /// <summary>The pod's address.</summary>
    public IPAddress Address => IPAddress.Parse(Session.Start.Address);

    private protected Session Session { get; }

    /// <summary>All that <c>vpodctl status</c> shows, for answering what vPOD has no word for. Faults never change it.</summary>
    public Pod GetStatus() => Session.Request(new() { GetStatus = new() }).Status!;

    /// <summary>Adds a line to the pod's log.</summary>
    public void Note(string text) => Session.Request(new() { Note = new() { Text = text } });

    /// <summary>Logs input that makes no sense, or a wrong passphrase. On Munga and the launcher, <c>verify --nothing-unexpected</c> then fails.</summary>
    public void Unexpected(string cause, byte[]? data = null) =>
        Session.Request(new() { Unexpected = new() { Cause = cause, Data = data ?? [] } });

    /// <summary>
    /// The connection as a socket, for a library that takes no stream. Use it in place of the stream, and do
    /// not return until the connection has ended. Its remote end is the server, and not the console.
    /// </summary>
    /// <param name="handlingTime">
    /// The longest that your code takes from reading a message to calling the pod. Reads on a socket cannot be seen,
    /// so Verify waits this long, and may miss a message that takes longer.
    /// </param>
    public Socket TakeSocket(TimeSpan handlingTime) => Session.TakeSocket(handlingTime);
}
