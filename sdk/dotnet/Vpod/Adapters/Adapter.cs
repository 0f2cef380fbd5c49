using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Threading;
using Vpod.Contract;
using Vpod.V1;

namespace Vpod;

/// <summary>
/// Turns a console's bytes into vPOD's messages, and back. Override the methods of the links that you serve,
/// and call <see cref="Run"/>. Each call has a thread of its own, so it may block, and its connection closes
/// when it returns. An exception ends only that connection, and goes to the pod's log.
/// </summary>
public abstract class Adapter
{
    private const string FileVariable = "VPOD_ADAPTER_FILE";

    private readonly ProvisioningCalls provisioningCalls = new();

    /// <summary>Serves the pods, and returns when the server ends.</summary>
    /// <param name="file">The file of <c>vpod-server --attach-adapter</c>. By default, the one that VPOD_ADAPTER_FILE names.</param>
    public void Run(string? file = null)
    {
        file ??= Environment.GetEnvironmentVariable(FileVariable) ?? throw new InvalidOperationException(
            $"{FileVariable} is not set. Start this program through vpod-server --adapter, or see --attach-adapter.");
        Link[] links = Links();
        bool ownsSockets = Overrides(nameof(Provision));
        var endpoint = Json.Read<Endpoint>(File.ReadAllText(file));
        var hello = new Hello { Version = 1, Secret = endpoint.Secret, Links = links, OwnsProvisioningSockets = ownsSockets };
        using var control = new Channel(endpoint, new() { Hello = hello });
        while (control.Read() is { } line)
        {
            if (line.Open is { } open)
            {
                new Thread(() => Serve(endpoint, open)) { IsBackground = true }.Start();
            }
        }
    }

    /// <summary>Serves one connection to a pod's game, until <paramref name="console"/> ends.</summary>
    protected virtual void ServeMunga(Stream console, MungaPod pod) => throw new NotSupportedException();

    /// <summary>Serves one connection to a pod's launcher, until <paramref name="console"/> ends.</summary>
    protected virtual void ServeLauncher(Stream console, LauncherPod pod) => throw new NotSupportedException();

    /// <summary>
    /// Provisions one pod with a library that sends the beacons and listens by itself, and returns what the console has
    /// sent. Bind the library's sockets to the pod's <see cref="AdapterPod.Address"/>, and close them when
    /// <paramref name="cancel"/> is cancelled. Override either this method or <see cref="ServeProvisioning"/>.
    /// </summary>
    protected virtual ProvisioningResult Provision(ProvisioningPod pod, CancellationToken cancel) => throw new NotSupportedException();

    /// <summary>
    /// Serves one connection to the provisioning port, on which the console delivers a key. Override
    /// <see cref="MakeBeacon"/> and <see cref="ReadDatagram"/> with it.
    /// </summary>
    protected virtual void ServeProvisioning(Stream console, ProvisioningPod pod) => throw new NotSupportedException();

    /// <summary>Returns the bytes of a pod's beacon, or null to send none.</summary>
    protected virtual byte[]? MakeBeacon(ProvisioningPod pod) => null;

    /// <summary>
    /// Reads a datagram to the provisioning port, and calls <see cref="ProvisioningPod.Assign"/> if it is the
    /// console's reply to this pod. Each pod without a key gets a broadcast.
    /// </summary>
    protected virtual void ReadDatagram(byte[] datagram, ProvisioningPod pod)
    {
    }

    private Link[] Links()
    {
        Link[] links = [.. new[] { Link.Munga, Link.Launcher, Link.Provisioning }.Where(link => Overrides($"Serve{link}"))];
        bool handlesDatagrams = Overrides(nameof(MakeBeacon)) || Overrides(nameof(ReadDatagram));
        if (Overrides(nameof(Provision)))
        {
            return handlesDatagrams || links.Contains(Link.Provisioning)
                ? throw new InvalidOperationException($"{nameof(Provision)} does all of provisioning, so override none of its other three methods.")
                : [.. links, Link.Provisioning];
        }
        if (handlesDatagrams && !links.Contains(Link.Provisioning))
        {
            throw new InvalidOperationException($"Override {nameof(ServeProvisioning)} too, or else the dialect serves all of provisioning.");
        }
        return links;
    }

    private bool Overrides(string name) => GetType()
        .GetMethods(BindingFlags.Instance | BindingFlags.NonPublic)
        .Any(method => method.Name == name && method.DeclaringType != typeof(Adapter) && method.GetBaseDefinition().DeclaringType == typeof(Adapter));

    private void Serve(Endpoint endpoint, Open open)
    {
        try
        {
            using var session = new Session(endpoint, open);
            session.Guard(() => Dispatch(session));
        }
        catch (Exception error) when (error is IOException or System.Net.Sockets.SocketException)
        {
            // The connection ended before its session began.
        }
    }

    private void Dispatch(Session session)
    {
        switch (session.Start.Kind)
        {
            case StartKind.Munga:
                ServeMunga(session.Console, new MungaPod(session));
                break;
            case StartKind.Launcher:
                ServeLauncher(session.Console, new LauncherPod(session));
                break;
            case StartKind.KeyExchange:
                ServeProvisioning(session.Console, new ProvisioningPod(session));
                break;
            case StartKind.Provision:
                provisioningCalls.Serve(session, Provision);
                break;
            case StartKind.Datagram:
                ReadDatagram(session.Start.Datagram, new ProvisioningPod(session));
                break;
            case StartKind.Beacon when MakeBeacon(new ProvisioningPod(session)) is { } beacon:
                session.Request(new() { SendDatagram = beacon });
                break;
        }
    }
}
