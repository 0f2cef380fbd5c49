using System;
using System.Linq;
using Vpod.V1;

namespace Vpod;

/// <summary>A pod that has no key yet.</summary>
public sealed class ProvisioningPod : AdapterPod
{
    internal ProvisioningPod(Session session) : base(session)
    {
    }

    /// <summary>The ID that the pod shows, and puts in its beacons.</summary>
    public string RequestId => Session.Start.Provisioning!.RequestId;

    /// <summary>What the operator must type.</summary>
    public string Passphrase => Session.Start.Provisioning!.Passphrase;

    /// <summary>The 6 bytes of the pod's made-up MAC address.</summary>
    public byte[] MacAddress => [.. Session.Start.Provisioning!.MacAddress.Split(':').Select(pair => Convert.ToByte(pair, 16))];

    /// <summary>The console has proved the passphrase, and assigns this name and these addresses.</summary>
    public void Assign(Network network) => Session.Request(new() { Assign = network });

    /// <summary>Only while reading a datagram: sends one back to its sender.</summary>
    public void SendDatagram(byte[] datagram) => Session.Request(new() { SendDatagram = datagram });

    /// <summary>
    /// Only on the connection: stores the 32 bytes of the session key, and returns once they are on disk.
    /// It waits for an <see cref="Assign"/>, so on a wire that has no reply datagram, call that first.
    /// </summary>
    public void StoreKey(byte[] key) => Session.Request(new() { StoreKey = key });
}
