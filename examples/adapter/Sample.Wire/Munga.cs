using System;
using System.IO;

namespace Sample.Wire;

public enum Game { RedPlanet = 1, BattleTech }

public enum PodState
{
    WaitingForEgg = 1, LoadingMission, WaitingForLaunch, LaunchingMission, RunningMission,
    SuspendingMission, ResumingMission, EndingMission, AbortingMission,
}

public enum MissionAction { Run = 1, Stop, Suspend, Resume, Abort }

/// <summary>A message on the game link. A reply carries the number of its request.</summary>
public abstract record MungaMessage(int Request);

/// <summary>The pod's first words on every connection.</summary>
public sealed record Greeting(string Banner) : MungaMessage(0);

public sealed record StateQuery(int Request) : MungaMessage(Request);

public sealed record StateResponse(int Request, int HostId, Game Game, PodState State) : MungaMessage(Request);

/// <summary>Part of an egg. Chunks come in order, each after the ack of the one before.</summary>
public sealed record EggChunk(int Request, int TotalLength, int Offset, byte[] Data) : MungaMessage(Request);

public sealed record ChunkAck(int Request) : MungaMessage(Request);

/// <summary>Sent once the whole egg has loaded, with the last chunk's request number.</summary>
public sealed record EggLoaded(int Request) : MungaMessage(Request);

/// <summary>Has no reply: the console sees its effect in the state.</summary>
public sealed record MissionCommand(int Request, MissionAction Action) : MungaMessage(Request);

/// <summary>The game link's frames, for both ends: length (2), kind (1), request (4), fields, CRC-32 (4).</summary>
public static class Munga
{
    public const int Port = 1501;

    private enum Kind : byte { Greeting = 1, StateQuery, StateResponse, EggChunk, ChunkAck, EggLoaded, Command }

    /// <summary>Sends one frame in one write.</summary>
    public static void Write(Stream stream, MungaMessage message)
    {
        byte[] body = Bytes.Build(writer => Encode(writer, message));
        byte[] frame = Bytes.Build(writer =>
        {
            writer.Write(checked((ushort)body.Length));
            writer.Write(body);
            writer.Write(Crc32(body, body.Length));
        });
        stream.Write(frame, 0, frame.Length);
    }

    /// <summary>Blocks for one frame. Null if the other end closed between frames.</summary>
    public static MungaMessage? Read(Stream stream)
    {
        var header = new byte[2];
        if (!stream.TryFill(header, 0, 2))
        {
            return null;
        }
        int length = BitConverter.ToUInt16(header, 0);
        byte[] rest = stream.Take(length + 4);
        if (BitConverter.ToUInt32(rest, length) != Crc32(rest, length))
        {
            throw new InvalidDataException("a frame has a bad CRC");
        }
        using var reader = new BinaryReader(new MemoryStream(rest, 0, length));
        var kind = (Kind)reader.ReadByte();
        int request = reader.ReadInt32();
        return kind switch
        {
            Kind.Greeting => new Greeting(reader.ReadString()),
            Kind.StateQuery => new StateQuery(request),
            Kind.StateResponse => new StateResponse(request, reader.ReadInt32(), (Game)reader.ReadByte(), (PodState)reader.ReadByte()),
            Kind.EggChunk => new EggChunk(request, reader.ReadInt32(), reader.ReadInt32(), reader.BaseStream.Take(reader.ReadUInt16())),
            Kind.ChunkAck => new ChunkAck(request),
            Kind.EggLoaded => new EggLoaded(request),
            Kind.Command => new MissionCommand(request, (MissionAction)reader.ReadByte()),
            _ => throw new InvalidDataException($"unknown frame kind {kind}"),
        };
    }

    private static void Encode(BinaryWriter writer, MungaMessage message)
    {
        writer.Write((byte)(message switch
        {
            Greeting => Kind.Greeting,
            StateQuery => Kind.StateQuery,
            StateResponse => Kind.StateResponse,
            EggChunk => Kind.EggChunk,
            ChunkAck => Kind.ChunkAck,
            EggLoaded => Kind.EggLoaded,
            MissionCommand => Kind.Command,
            _ => throw new ArgumentException("not a message of the game link", nameof(message)),
        }));
        writer.Write(message.Request);
        switch (message)
        {
            case Greeting greeting:
                writer.Write(greeting.Banner);
                break;
            case StateResponse response:
                writer.Write(response.HostId);
                writer.Write((byte)response.Game);
                writer.Write((byte)response.State);
                break;
            case EggChunk chunk:
                writer.Write(chunk.TotalLength);
                writer.Write(chunk.Offset);
                writer.Write(checked((ushort)chunk.Data.Length));
                writer.Write(chunk.Data);
                break;
            case MissionCommand command:
                writer.Write((byte)command.Action);
                break;
        }
    }

    // Frames are a few dozen bytes, so a table would not pay.
    private static uint Crc32(byte[] data, int count)
    {
        uint crc = uint.MaxValue;
        for (int i = 0; i < count; i++)
        {
            crc ^= data[i];
            for (int bit = 0; bit < 8; bit++)
            {
                crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
            }
        }
        return ~crc;
    }
}
