using System;
using System.IO;
using System.Linq;
using System.Net.Http;
using System.Net.Security;
using System.Security.Cryptography.X509Certificates;
using System.Text.RegularExpressions;

namespace Vpod;

/// <summary>As in vpodctl, only the named certificates are trusted, and not the system's.</summary>
internal static class Tls
{
    public static void Configure(HttpClientHandler handler, ConnectOptions options, string ca)
    {
        MatchCollection blocks = Regex.Matches(File.ReadAllText(ca), "-----BEGIN CERTIFICATE-----([^-]*)");
        X509Certificate2[] roots = [.. blocks.Cast<Match>().Select(it => Load(Convert.FromBase64String(it.Groups[1].Value)))];
        if (roots.Length == 0)
        {
            throw new ArgumentException($"{ca} has no PEM certificate");
        }
        handler.ServerCertificateCustomValidationCallback = (_, certificate, offered, errors) =>
            (errors & ~SslPolicyErrors.RemoteCertificateChainErrors) == 0 && LeadsTo(roots, certificate!, offered!);
        if ((options.ClientCertificate ?? (options.ClientCert is { } file ? Load(file, options.ClientKey) : null)) is { } own)
        {
            handler.ClientCertificates.Add(own);
        }
    }

    private static bool LeadsTo(X509Certificate2[] roots, X509Certificate2 certificate, X509Chain offered)
    {
        using var chain = new X509Chain();
        chain.ChainPolicy.RevocationMode = X509RevocationMode.NoCheck;
        // .NET Framework has no store of one's own roots, so the chain is searched for one.
        chain.ChainPolicy.VerificationFlags = X509VerificationFlags.AllowUnknownCertificateAuthority;
        chain.ChainPolicy.ExtraStore.AddRange(roots);
        chain.ChainPolicy.ExtraStore.AddRange(offered.ChainPolicy.ExtraStore);
        return chain.Build(certificate) && chain.ChainElements.Cast<X509ChainElement>()
            .Any(link => roots.Any(root => root.RawData.SequenceEqual(link.Certificate.RawData)));
    }

#if NET
    private static X509Certificate2 Load(byte[] bytes) => X509CertificateLoader.LoadCertificate(bytes);

    private static X509Certificate2 Load(string file, string? key)
    {
        // Windows' TLS cannot use a key that came straight from PEM.
        using var loaded = X509Certificate2.CreateFromPemFile(file, key);
        return X509CertificateLoader.LoadPkcs12(loaded.Export(X509ContentType.Pkcs12), null);
    }
#else
    private static X509Certificate2 Load(byte[] bytes) => new(bytes);

    private static X509Certificate2 Load(string file, string? key) =>
        throw new NotSupportedException($".NET Framework cannot read the key {key} of {file}; set ClientCertificate");
#endif
}
