// .NET's SslStream and Kestrel with default settings. The arguments are those of peer.py, and the role may be kestrel.
using System.Net;
using System.Net.Security;
using System.Net.Sockets;
using System.Security.Cryptography.X509Certificates;

X509Certificate2Collection Read(string file)
{
    var all = new X509Certificate2Collection();
    all.ImportFromPemFile(file);
    return all;
}

var port = int.Parse(args[1]);
var policy = new X509ChainPolicy { TrustMode = X509ChainTrustMode.CustomRootTrust, RevocationMode = X509RevocationMode.NoCheck };
policy.CustomTrustStore.AddRange(Read(args[2]));
var own = SslStreamCertificateContext.Create(X509Certificate2.CreateFromPemFile(args[3], args[4]), Read(args[3]), offline: true);
SslServerAuthenticationOptions Options() => new() { ServerCertificateContext = own, ClientCertificateRequired = true, CertificateChainPolicy = policy.Clone() };

if (args[0] == "client")
{
    try
    {
        using var tls = new SslStream(new TcpClient("localhost", port).GetStream());
        tls.AuthenticateAsClient(new SslClientAuthenticationOptions { TargetHost = "localhost", ClientCertificateContext = own, CertificateChainPolicy = policy });
        tls.Write("GET / HTTP/1.0\r\n\r\n"u8);
        return tls.ReadByte() < 0 ? 1 : 0;
    }
    catch (Exception error)
    {
        Console.WriteLine($"Error: {error.GetBaseException().Message}");
        return 1;
    }
}
if (args[0] == "kestrel")
{
    var builder = WebApplication.CreateSlimBuilder();
    builder.WebHost.UseKestrelHttpsConfiguration().ConfigureKestrel(kestrel => kestrel.Listen(IPAddress.Loopback, port,
        listen => listen.UseHttps((_, _, _, _) => ValueTask.FromResult(Options()), 0)));
    builder.Build().Run();
    return 0;
}
var listener = new TcpListener(IPAddress.Loopback, port);
listener.Start();
while (true)
{
    using var tls = new SslStream(listener.AcceptTcpClient().GetStream());
    try
    {
        tls.AuthenticateAsServer(Options());
        tls.ReadByte();
        tls.Write("HTTP/1.0 200 OK\r\n\r\n"u8);
    }
    catch (Exception error)
    {
        Console.WriteLine($"Error: {error.GetBaseException().Message}");
    }
}
