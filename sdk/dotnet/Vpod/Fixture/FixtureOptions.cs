using System.Security.Cryptography.X509Certificates;

namespace Vpod;

/// <summary>The pods of a fixture, and where its traces go.</summary>
public sealed class FixtureOptions : StartOptions
{
    /// <summary>The folder for the traces of failed tests.</summary>
    public string Traces { get; set; } = "vpod-traces";

    /// <summary>As in <see cref="ConnectOptions"/>, for the pods of a lease.</summary>
    public X509Certificate2? ClientCertificate { get; set; }
}
