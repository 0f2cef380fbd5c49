using System;
using Vpod.V1;

namespace Vpod;

/// <summary>What a console has sent to a pod that it provisions.</summary>
/// <param name="network">The pod's name and addresses. They are shown, and never applied. An empty address counts as 0.0.0.0.</param>
/// <param name="key">The 32 bytes of the session key.</param>
public sealed class ProvisioningResult(Network network, byte[] key)
{
    /// <summary>The pod's name and addresses.</summary>
    public Network Network { get; } = network ?? throw new ArgumentNullException(nameof(network));

    /// <summary>The session key.</summary>
    public byte[] Key { get; } = key?.Length == 32 ? key : throw new ArgumentException($"a session key has 32 bytes, not {key?.Length ?? 0}", nameof(key));
}
