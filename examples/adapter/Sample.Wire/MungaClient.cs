using System.IO;
using System.Linq;

namespace Sample.Wire;

/// <summary>The console's end of the game link. The caller owns the stream and its timeouts.</summary>
public sealed class MungaClient(Stream stream)
{
    // Small, so that even a short egg takes more than one chunk.
    private const int ChunkSize = 64;

    private int request;
    private int lastChunk = -1;

    public Greeting Greeting { get; } = Munga.Read(stream) as Greeting ?? throw new InvalidDataException("the pod sent no greeting");

    /// <summary>Whether the pod has acknowledged the whole egg. Querying the state keeps this fresh.</summary>
    public bool IsEggLoaded { get; private set; }

    public StateResponse QueryState() => Ask<StateResponse>(new StateQuery(++request));

    public void Send(MissionAction action) => Munga.Write(stream, new MissionCommand(++request, action));

    public void SendEgg(byte[] egg)
    {
        IsEggLoaded = false;
        for (int offset = 0; offset < egg.Length; offset += ChunkSize)
        {
            lastChunk = ++request;
            Ask<ChunkAck>(new EggChunk(lastChunk, egg.Length, offset, [.. egg.Skip(offset).Take(ChunkSize)]));
        }
    }

    private T Ask<T>(MungaMessage question) where T : MungaMessage
    {
        Munga.Write(stream, question);
        MungaMessage reply = Munga.Read(stream) ?? throw Bytes.Closed();
        // Loading takes its own time, so this notice can come ahead of any reply.
        if (reply is EggLoaded && reply.Request == lastChunk)
        {
            IsEggLoaded = true;
            reply = Munga.Read(stream) ?? throw Bytes.Closed();
        }
        return reply is T answer && reply.Request == question.Request
            ? answer
            : throw new InvalidDataException($"expected {typeof(T).Name} {question.Request}, got {reply.GetType().Name} {reply.Request}");
    }
}
