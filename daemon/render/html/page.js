// Keeps the status page current, and shows the values under the pointer. The daemon renders
// everything: this fetches the page again, and changes only the nodes that differ.
"use strict";

const REFRESH_SECONDS = 5, TIMEOUT_SECONDS = 10;
const byId = id => document.getElementById(id);
const contact = byId("contact"), readout = byId("readout");
let title = document.title, answered = new Date(), timelineFetched = Date.now();
let withheld = false, timer;

function isSelected(node) {
    const selection = getSelection();

    return !selection.isCollapsed && selection.containsNode(node, true);
}

// Selected text is left as it is, except in the header: select-all must not freeze the verdict.
function mayChange(node) {
    const kept = isSelected(node) && !document.querySelector("header").contains(node);

    withheld ||= kept;
    return !kept;
}

const keyOf = node => `${node.nodeName} ${node.dataset?.key ?? node.id}`;

function updateChildren(parent, fresh) {
    const unused = new Map();
    let previous = null;

    for (const child of parent.childNodes)
        unused.get(keyOf(child))?.push(child) ?? unused.set(keyOf(child), [child]);
    for (const wanted of [...fresh.childNodes]) {
        const old = unused.get(keyOf(wanted))?.shift(), node = old ?? wanted;
        const inPlace = old && (!previous ||
            previous.compareDocumentPosition(old) & Node.DOCUMENT_POSITION_FOLLOWING);

        if (old)
            update(old, wanted);
        if (!old || (!inPlace && mayChange(old)))
            parent.insertBefore(node, previous ? previous.nextSibling : parent.firstChild);
        previous = node;
    }
    for (const child of [...unused.values()].flat())
        mayChange(child) ? child.remove() : child.classList?.add("gone");
}

function update(node, fresh) {
    if (node.isEqualNode(fresh))
        return;
    if (node.nodeType !== Node.ELEMENT_NODE) {
        if (mayChange(node))
            node.data = fresh.data;
        return;
    }
    for (const name of node.getAttributeNames())
        if (!fresh.hasAttribute(name))
            node.removeAttribute(name);
    for (const { name, value } of fresh.attributes)
        if (node.getAttribute(name) !== value)
            node.setAttribute(name, value);
    updateChildren(node, fresh);
}

async function fetchPage(query) {
    const response = await fetch(location.origin + location.pathname + query, {
        headers: { Accept: "text/html" }, signal: AbortSignal.timeout(1000 * TIMEOUT_SECONDS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");

    if (!response.ok || !page.getElementById("verdict"))
        throw new Error(response.ok ? "another page came back" : `HTTP status ${response.status}`);
    return page;
}

function showContact(failure) {
    const time = answered.toISOString().slice(0, 19).replace("T", " ");

    document.body.classList.toggle("lost", Boolean(failure));
    document.title = failure ? `no contact, was ${title}` : title;
    contact.textContent = failure
        ? `Lost contact with thpmon (${failure}). This is how things were at ${time} UTC.`
        : withheld ? "The selected text has changed. It is kept until you deselect it." : "";
}

// A long span costs the daemon more than the rest of the page, so it is fetched less often, and
// its failure is not a loss of contact.
async function refreshTimeline() {
    if (Date.now() - timelineFetched < 1000 * byId("timeline").dataset.refresh)
        return;
    timelineFetched = Date.now();
    try {
        update(byId("timeline"), (await fetchPage(location.search)).getElementById("timeline"));
    } catch {
        byId("timeline").classList.add("gone");
    }
}

async function refresh() {
    let failure;

    timer = null;
    try {
        const page = await fetchPage("?since=1m");

        withheld = false;
        for (const id of ["verdict", "present", "plots"])
            update(byId(id), page.getElementById(id));
        title = page.title;
        answered = new Date();
        showContact();
        await refreshTimeline();
    } catch (error) {
        failure = error.name === "Error" ? error.message : "no answer";
    }
    showContact(failure);
    timer = setTimeout(refresh, 1000 * REFRESH_SECONDS);
}

function refreshNow() {
    if (timer && !document.hidden) {
        clearTimeout(timer);
        refresh();
    }
}

// A browser shows a <title> late, and not at all on a touch screen.
function showReadout(event) {
    const spot = document.elementFromPoint(event.clientX, event.clientY)?.closest(".spot");

    readout.hidden = !spot;
    if (!spot)
        return;
    readout.textContent = spot.textContent;
    readout.style.left = "0";

    const room = document.documentElement.clientWidth - readout.offsetWidth;

    readout.style.left = `${Math.max(0, Math.min(room, event.clientX - readout.offsetWidth / 2))}px`;
    readout.style.top = `${scrollY + spot.getBoundingClientRect().top}px`;
}

timer = setTimeout(refresh, 1000 * REFRESH_SECONDS);
document.addEventListener("visibilitychange", refreshNow);
document.addEventListener("pointermove", showReadout);
document.addEventListener("pointerdown", showReadout);
