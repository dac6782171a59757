// The peer of the sweep benchmark: the flights of an ML-DSA-65 handshake over ns-3's TCP, one connection
// after another, on a path of 100 ms that loses 5% each way. The argument is the number of connections.
#include <ns3/core-module.h>
#include <ns3/internet-module.h>
#include <ns3/network-module.h>
#include <ns3/point-to-point-module.h>

#include <cstdlib>
#include <memory>

namespace {

constexpr uint32_t kHelloBytes = 1413, kServerFlightBytes = 16342, kFinishedBytes = 80;
int completed = 0;

// Writes `reply` once `awaited` bytes have come, and closes once `total` have.
struct Party {
  uint32_t awaited, reply, total, held = 0;
};

void Read(std::shared_ptr<Party> party, ns3::Ptr<ns3::Socket> socket) {
  for (auto packet = socket->Recv(); packet && packet->GetSize() > 0; packet = socket->Recv()) {
    const bool was_waiting = party->held < party->awaited;
    party->held += packet->GetSize();
    if (was_waiting && party->held >= party->awaited) socket->Send(ns3::Create<ns3::Packet>(party->reply));
    if (party->held == party->total) {
      completed += party->total == kServerFlightBytes;
      socket->Close();
    }
  }
}

void Play(ns3::Ptr<ns3::Socket> socket, Party party) {
  socket->SetRecvCallback(ns3::MakeBoundCallback(&Read, std::make_shared<Party>(party)));
}

void Serve(ns3::Ptr<ns3::Socket> socket, const ns3::Address&) {
  Play(socket, {kHelloBytes, kServerFlightBytes, kHelloBytes + kFinishedBytes});
}

void Dial(ns3::Ptr<ns3::Node> node, ns3::InetSocketAddress server) {
  auto socket = ns3::Socket::CreateSocket(node, ns3::TcpSocketFactory::GetTypeId());
  Play(socket, {kServerFlightBytes, kFinishedBytes, kServerFlightBytes});
  socket->Connect(server);
  socket->Send(ns3::Create<ns3::Packet>(kHelloBytes));
}

ns3::Ipv4InterfaceContainer Join(const ns3::NodeContainer& hosts) {
  ns3::PointToPointHelper wire;
  wire.SetChannelAttribute("Delay", ns3::TimeValue(ns3::MilliSeconds(50)));
  wire.SetDeviceAttribute("DataRate", ns3::DataRateValue(ns3::DataRate("10Gbps")));
  const auto devices = wire.Install(hosts);
  for (auto device = devices.Begin(); device != devices.End(); ++device) {
    auto loss = ns3::CreateObject<ns3::RateErrorModel>();
    loss->SetUnit(ns3::RateErrorModel::ERROR_UNIT_PACKET);
    loss->SetRate(0.05);
    (*device)->SetAttribute("ReceiveErrorModel", ns3::PointerValue(loss));
  }
  ns3::InternetStackHelper().Install(hosts);
  return ns3::Ipv4AddressHelper("198.51.100.0", "255.255.255.0").Assign(devices);
}

}  // namespace

int main(int count, char** words) {
  const int connections = count > 1 ? std::atoi(words[1]) : 0;
  ns3::Config::SetDefault("ns3::TcpSocket::SegmentSize", ns3::UintegerValue(1448));
  const ns3::NodeContainer hosts(2);
  const ns3::InetSocketAddress server(Join(hosts).GetAddress(1), 443);

  auto listener = ns3::Socket::CreateSocket(hosts.Get(1), ns3::TcpSocketFactory::GetTypeId());
  listener->SetAcceptCallback(ns3::MakeNullCallback<bool, ns3::Ptr<ns3::Socket>, const ns3::Address&>(),
                              ns3::MakeCallback(&Serve));
  listener->Bind(server);
  listener->Listen();
  // Far enough apart for each connection to leave TIME-WAIT before the next.
  for (int index = 0; index < connections; ++index)
    ns3::Simulator::Schedule(ns3::Minutes(5.0 * index), &Dial, hosts.Get(0), server);
  ns3::Simulator::Run();
  ns3::Simulator::Destroy();
  return completed >= connections * 0.95 ? EXIT_SUCCESS : EXIT_FAILURE;
}
