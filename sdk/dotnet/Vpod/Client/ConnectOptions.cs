using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.Serialization;
using System.Security.Cryptography.X509Certificates;

namespace Vpod;

/// <summary>The way to one server, in the words of vpodctl's flags.</summary>
public sealed class ConnectOptions
{
    /// <summary>Under a lease that spans servers, vpodctl's variables. A test may change them later, as for its console.</summary>
    private Dictionary<string, string?>? labVariables;

    /// <summary>Such as "127.0.0.1:7501". If null, whatever is not given comes from vpodctl's variables, as lease run sets them.</summary>
    [field: DataMember(Name = "server")] public string? Server { get; set; }

    /// <summary>A lease's token, to act as its holder.</summary>
    [field: DataMember(Name = "lease")] public string? Lease { get; set; }

    /// <summary>A file that holds the server's token.</summary>
    [field: DataMember(Name = "token-file")] public string? TokenFile { get; set; }

    /// <summary>Turns TLS on. A PEM file with the server's certificate, or its issuer's.</summary>
    [field: DataMember(Name = "ca")] public string? Ca { get; set; }

    /// <summary>A PEM certificate to show the server.</summary>
    [field: DataMember(Name = "client-cert")] public string? ClientCert { get; set; }

    /// <summary>The PEM key of that certificate.</summary>
    [field: DataMember(Name = "client-key")] public string? ClientKey { get; set; }

    /// <summary>That certificate with its key, for .NET Framework, which cannot read a PEM key.</summary>
    public X509Certificate2? ClientCertificate { get; set; }

    /// <summary>Only one of a lease's several servers has a name.</summary>
    [field: DataMember(Name = "name")] internal string? Name { get; set; }

    internal static string? Variable(string name) =>
        Environment.GetEnvironmentVariable(name) is { Length: > 0 } value ? value : null;

    private static string? FullPath(string? file) => file is null ? null : System.IO.Path.GetFullPath(file);

    internal ConnectOptions Copy() => (ConnectOptions)MemberwiseClone();

    internal ConnectOptions[] Resolve()
    {
        ConnectOptions own = Copy();
        if (Server is null && Variable("VPOD_LEASED_SERVERS") is { } json)
        {
            ConnectOptions[] several = Json.Read<ConnectOptions[]>(json);
            foreach (ConnectOptions each in several)
            {
                each.ClientCertificate = ClientCertificate;
                each.labVariables = Variables().Keys.ToDictionary(name => name, Variable);
            }
            return several;
        }
        if (Server is null)
        {
            own.Server = Variable("VPOD_SERVER") ?? "127.0.0.1:7501";
            own.Lease ??= Variable("VPOD_LEASE");
            own.TokenFile ??= Variable("VPOD_TOKEN_FILE");
            own.Ca ??= Variable("VPOD_CA");
            own.ClientCert ??= Variable("VPOD_CLIENT_CERT");
            own.ClientKey ??= Variable("VPOD_CLIENT_KEY");
        }
        if (own.Lease?.Contains('=') == true)
        {
            throw new ArgumentException("this lease spans several servers, which needs `vpodctl lease run`");
        }
        // vpodctl reads these files again, perhaps after a test has changed the folder.
        own.TokenFile = FullPath(own.TokenFile);
        own.Ca = FullPath(own.Ca);
        own.ClientCert = FullPath(own.ClientCert);
        own.ClientKey = FullPath(own.ClientKey);
        return [own];
    }

    /// <summary>For a vpodctl that is to reach this server, or all of its lease's, and no other.</summary>
    internal Dictionary<string, string?> Variables() => labVariables ?? new()
    {
        ["VPOD_LAB"] = null,
        ["VPOD_SERVER"] = Server,
        ["VPOD_LEASE"] = Lease,
        ["VPOD_TOKEN_FILE"] = TokenFile,
        ["VPOD_CA"] = Ca,
        ["VPOD_CLIENT_CERT"] = ClientCert,
        ["VPOD_CLIENT_KEY"] = ClientKey,
    };
}
