// Calls vpod-server with JSON over HTTP/1.1. It needs only .NET Framework 4.5 or Mono, with
// references to System.Net.Http and System.Web.Extensions.

using System;
using System.Collections.Generic;
using System.Globalization;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Text;
using System.Threading.Tasks;
using System.Web.Script.Serialization;

namespace Vpod
{
    /// <summary>A call that the server refused, or a wait that ran out.</summary>
    public sealed class VpodException : Exception
    {
        public VpodException(string code, string message) : base(message)
        {
            Code = code;
        }

        /// <summary>Such as "not_found" or "deadline_exceeded".</summary>
        public string Code { get; private set; }
    }

    public sealed class VpodClient : IDisposable
    {
        readonly HttpClient http = new HttpClient(new HttpClientHandler { UseProxy = false });

        /// <param name="address">The API's host and port, such as "127.0.0.1:7501".</param>
        /// <param name="token">For a server with --token-file.</param>
        public VpodClient(string address, string token = null)
        {
            http.BaseAddress = new Uri("http://" + address);
            http.Timeout = TimeSpan.FromMinutes(10);
            http.DefaultRequestHeaders.ExpectContinue = false;
            if (token != null)
                http.DefaultRequestHeaders.Authorization = new AuthenticationHeaderValue("Bearer", token);
        }

        /// <summary>Calls any method that is not a stream, such as "PowerService/Reboot".</summary>
        public async Task<Dictionary<string, object>> CallAsync(string method, object request)
        {
            var json = new JavaScriptSerializer { MaxJsonLength = int.MaxValue };
            using (var body = new StringContent(json.Serialize(request), Encoding.UTF8, "application/json"))
            using (var response = await http.PostAsync("/vpod.v1." + method, body).ConfigureAwait(false))
            {
                var text = await response.Content.ReadAsStringAsync().ConfigureAwait(false);
                var reply = (Dictionary<string, object>)json.DeserializeObject(text);
                if (!response.IsSuccessStatusCode)
                    throw new VpodException((string)reply["code"], (string)reply["message"]);
                return reply;
            }
        }

        public async Task<Dictionary<string, object>> GetPodAsync(int pod)
        {
            var reply = await CallAsync("FleetService/GetPod", new { pod }).ConfigureAwait(false);
            return (Dictionary<string, object>)reply["pod"];
        }

        /// <summary>Returns once the pod's ports accept connections.</summary>
        public Task PowerOnAsync(int pod)
        {
            return CallAsync("PowerService/PowerOn", new { pods = Select(pod) });
        }

        public Task PowerOffAsync(int pod)
        {
            return CallAsync("PowerService/PowerOff", new { pods = Select(pod) });
        }

        /// <param name="fault">Such as <c>new { dropEggAck = new { } }</c>.</param>
        public Task AddFaultAsync(int pod, object fault)
        {
            return CallAsync("FaultService/AddFault", new { pods = Select(pod), fault });
        }

        /// <summary>If time runs out, the exception tells the pod's state and last events.</summary>
        /// <param name="state">Such as "MISSION_STATE_WAITING_FOR_LAUNCH".</param>
        public Task WaitForStateAsync(int pod, string state, TimeSpan within)
        {
            var timeout = within.TotalSeconds.ToString("0.###", CultureInfo.InvariantCulture) + "s";
            return CallAsync("CheckService/Wait", new { pods = Select(pod), condition = new { state }, timeout });
        }

        /// <summary>Returns every pod to how it was at the start.</summary>
        public Task RestoreAsync()
        {
            return CallAsync("FleetService/Restore", new { pods = new { all = true } });
        }

        public void Dispose()
        {
            http.Dispose();
        }

        static object Select(int pod)
        {
            return new { numbers = new[] { pod } };
        }
    }
}
