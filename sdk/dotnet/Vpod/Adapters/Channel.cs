using System;
using System.Globalization;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Text;
using Vpod.Contract;

namespace Vpod;

/// <summary>One socket to the server, with a line of JSON for each message.</summary>
internal sealed class Channel : IDisposable
{
    private static readonly byte[] QueryLine = Encode(new() { Query = new() });

    private readonly NetworkStream stream;
    // Not a StreamReader, which cannot tell whether it holds a whole line.
    private byte[] buffer = new byte[1024];
    private int filled;
    private (string Text, ToAdapter Message)? lastReport;

    public Channel(Endpoint endpoint, FromAdapter first)
    {
        string[] address = endpoint.Address.Split(':');
        Socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
        Socket.Connect(IPAddress.Parse(address[0]), int.Parse(address[1], CultureInfo.InvariantCulture));
        stream = new NetworkStream(Socket, ownsSocket: true);
        Write(first);
    }

    public Socket Socket { get; }

    /// <summary>The server has closed the socket.</summary>
    public bool HasEnded { get; private set; }

    public bool HasBufferedLine => LineLength >= 0;

    private int LineLength => Array.IndexOf(buffer, (byte)'\n', 0, filled);

    /// <summary>Null at the end. One thread at a time may call it.</summary>
    public ToAdapter? Read()
    {
        int length;
        while ((length = LineLength) < 0)
        {
            if (HasEnded = HasEnded || !Fill())
            {
                return null;
            }
        }
        string text = Encoding.UTF8.GetString(buffer, 0, length);
        filled -= length + 1;
        Buffer.BlockCopy(buffer, length + 1, buffer, 0, filled);
        // Most lines are the same report again.
        ToAdapter message = lastReport?.Text == text ? lastReport.Value.Message : Json.Read<ToAdapter>(text);
        lastReport = message.Result?.Report is null ? lastReport : (text, message);
        return message;
    }

    /// <summary>Any thread may call it.</summary>
    public void Write(FromAdapter message, ArraySegment<byte> raw = default)
    {
        byte[] line = message.Query is null ? Encode(message) : QueryLine;
        lock (stream)
        {
            stream.Write(line, 0, line.Length);
            if (raw.Count > 0)
            {
                stream.Write(raw.Array!, raw.Offset, raw.Count);
            }
        }
    }

    /// <summary>Unlike a close with unread input, this never costs the server the last bytes.</summary>
    public void EndOutput()
    {
        try
        {
            Socket.Shutdown(SocketShutdown.Send);
        }
        catch (Exception error) when (error is SocketException or ObjectDisposedException)
        {
            // It has ended already.
        }
    }

    public void Dispose() => stream.Dispose();

    private static byte[] Encode(FromAdapter message) => Encoding.UTF8.GetBytes(Json.ToText(message) + "\n");

    private bool Fill()
    {
        if (filled == buffer.Length)
        {
            Array.Resize(ref buffer, 2 * filled);
        }
        try
        {
            int count = stream.Read(buffer, filled, buffer.Length - filled);
            filled += count;
            return count > 0;
        }
        catch (Exception error) when (error is IOException or ObjectDisposedException)
        {
            return false;
        }
    }
}
