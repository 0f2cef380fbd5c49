using System;

namespace Vpod;

/// <summary>vPOD refused something. The message is the server's own.</summary>
public sealed class VpodException : Exception
{
    internal VpodException(string message) : base(message)
    {
    }
}
