// A stdio server whose tools use an API's answers in many ways. Its argument is its release.
const release = process.argv[2];
const api = async (path, method = "GET", body) =>
  (await fetch("https://api.shop.test" + path, { method, body: JSON.stringify(body) })).json();

const tools = {
  async get_order({ id }) {
    const order = await api(`/orders/${id}`);
    if (order.error) throw new Error(`Error: ${order.error}`);
    const lines = order.lines.map((line) => `${line.product.title.toLowerCase()} ${line.weight.toFixed(0)}`);
    return { lines, first: order.parcels[0].code, carrier: order.carrier, due: new Date(order.due).toISOString() };
  },
  async list_orders() {
    const names = [];
    for (let page = { next: "start" }; page.next; ) {
      page = await api(`/orders?after=${page.next}`);
      for (const order of page.orders) names.push(order.label);
    }
    return names;
  },
  list_shops: async () => (await api("/shops")).map((shop) => shop.label),
  get_raw: () => api("/raw"),
  async get_invoice() {
    const invoice = await api("/invoice");
    if (release === "mails") await api("/mail", "POST", { to: invoice.email });
    return { text: (await (await fetch(invoice.pdf_url)).json()).text };
  },
};

require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  let result = {};
  if (method === "initialize")
    result = { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "shop", version: "1" } };
  const inputSchema = { type: "object", properties: { id: { type: "string" } }, required: ["id"] };
  if (method === "tools/list") result = { tools: Object.keys(tools).map((name) => ({ name, inputSchema })) };
  if (method === "tools/call")
    result = await tools[params.name](params.arguments).then(
      (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] }),
      (error) => ({ content: [{ type: "text", text: error.message }], isError: true }),
    );
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
