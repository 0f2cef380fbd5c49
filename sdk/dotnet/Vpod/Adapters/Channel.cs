using System;
using System.Globalization;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Runtime.Serialization;
using System.Xml;
using Vpod.Contract;

namespace Vpod;

/// <summary>One socket to the server, with a line of JSON for each message.</summary>
internal sealed class Channel : IDisposable
{
    private readonly NetworkStream stream;
    private readonly StreamReader reader;
    private readonly MemoryStream line = new();

    public Channel(Endpoint endpoint, FromAdapter first)
    {
        string[] address = endpoint.Address.Split(':');
        Socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
        Socket.Connect(IPAddress.Parse(address[0]), int.Parse(address[1], CultureInfo.InvariantCulture));
        stream = new NetworkStream(Socket, ownsSocket: true);
        reader = new StreamReader(stream);
        Write(first);
    }

    public Socket Socket { get; }

    /// <summary>Null once the server has closed the socket.</summary>
    public ToAdapter? Read()
    {
        try
        {
            return reader.ReadLine() is { } text ? Json.Read<ToAdapter>(text) : null;
        }
        catch (Exception error) when (error is IOException or ObjectDisposedException or SerializationException or XmlException)
        {
            // A power-off can cut a long line short.
            return null;
        }
    }

    /// <summary>Any thread may call it.</summary>
    public void Write(FromAdapter message, ArraySegment<byte> raw = default)
    {
        lock (line)
        {
            line.SetLength(0);
            Json.Write(line, message);
            line.WriteByte((byte)'\n');
            line.WriteTo(stream);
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

    public void Dispose() => reader.Dispose();
}
